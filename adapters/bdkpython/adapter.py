"""The Bitcoin Dev Kit, through its Python binding."""

import json
from functools import reduce
from inspect import signature
from typing import TYPE_CHECKING

from psbt_farm_kit import (
    ALL_SCRIPT_TYPES,
    Adapter,
    LibraryFailure,
    Refusal,
    Shape,
    SignRequest,
    serve,
)

import bdkpython as bdk

IS_BEFORE_1_0 = not hasattr(bdk, "Psbt")
if TYPE_CHECKING or not IS_BEFORE_1_0:
    from bdkpython import Psbt
else:
    from bdkpython import PartiallySignedTransaction as Psbt

# For a wallet that must have a change descriptor. Nobody has the secret of BIP341's point H.
UNUSED_CHANGE = "wpkh(0250929b74c1a04954b78b4b6035e97a5e078a5a0f28ec96d547bfee9ace803ac0)"


def shape(psbt: Psbt) -> Shape:
    # Psbt.input() and Psbt.output() raise TypeError on unknown fields and on leaf scripts.
    fields = json.loads(psbt.json_serialize())
    return Shape(fields["version"], len(fields["inputs"]), len(fields["outputs"]))


def parse_descriptor(text: str) -> bdk.Descriptor:
    takes_kind = "network_kind" in signature(bdk.Descriptor).parameters  # from 3.0
    return bdk.Descriptor(text, bdk.NetworkKind.TEST if takes_kind else bdk.Network.REGTEST)


def new_wallet(descriptor: bdk.Descriptor) -> bdk.Wallet:
    network = bdk.Network.REGTEST
    if IS_BEFORE_1_0:
        return bdk.Wallet(descriptor, None, network, bdk.DatabaseConfig.MEMORY())
    store = (bdk.Persister if hasattr(bdk, "Persister") else bdk.Connection).new_in_memory()
    if hasattr(bdk.Wallet, "create_single"):  # from 2.2
        return bdk.Wallet.create_single(descriptor, network, store)
    return bdk.Wallet(descriptor, parse_descriptor(UNUSED_CHANGE), network, store)


def wallet_for(descriptor: str) -> bdk.Wallet:
    try:
        return new_wallet(parse_descriptor(descriptor))
    except Exception as error:
        # The PSBT plays no part yet, so this is not the signer's verdict on it.
        raise Refusal("reference.wallet_failed", f"no wallet can be made: {error!r}") from error


def sign(psbt: Psbt, request: SignRequest) -> Psbt:
    # The binding has no defaults: all but the first two are those of bdk_wallet.
    options = bdk.SignOptions(
        try_finalize=False,
        allow_all_sighashes=True,
        trust_witness_utxo=False,
        assume_height=None,
        sign_with_tap_internal_key=True,
        allow_grinding=True,
        **({"remove_partial_sigs": True} if IS_BEFORE_1_0 else {}),
    )
    for descriptor in request.grant.descriptors:
        wallet_for(descriptor).sign(psbt, options)
    return psbt


def finalize(psbt: Psbt) -> Psbt:
    result = psbt.finalize()
    if not result.could_finalize:
        raise LibraryFailure(repr(result.errors))
    return result.psbt


serve(
    Adapter[Psbt](
        name="bdkpython",
        package="bdkpython",
        psbt_versions=[0],
        script_types=dict.fromkeys(
            ["roundtrip", "sign", "combine", "finalize", "extract"], ALL_SCRIPT_TYPES
        ),
        features=["native-base64", "bip371-fields", *["randomized-signatures"] * IS_BEFORE_1_0],
        panics=(bdk.InternalError,),
        parse=Psbt,
        serialize=lambda psbt: psbt.serialize(),
        shape=shape,
        sign=sign,
        combine=lambda first, rest: reduce(Psbt.combine, rest, first),
        # Before 1.0 the binding finalizes only as a part of signing.
        finalize=None if IS_BEFORE_1_0 else finalize,
        extract=lambda psbt: bytes(psbt.extract_tx().serialize()),
    )
)
