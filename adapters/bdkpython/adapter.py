"""The Bitcoin Dev Kit, through its Python binding."""

import json
from functools import reduce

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


def shape(psbt: bdk.Psbt) -> Shape:
    # Psbt.input() and Psbt.output() raise TypeError on unknown fields and on leaf scripts.
    fields = json.loads(psbt.json_serialize())
    return Shape(fields["version"], len(fields["inputs"]), len(fields["outputs"]))


def wallet_for(descriptor: str) -> bdk.Wallet:
    network = bdk.Network.REGTEST
    try:
        parsed = bdk.Descriptor(descriptor, network)
        return bdk.Wallet.create_single(parsed, network, bdk.Persister.new_in_memory())
    except Exception as error:
        # The PSBT plays no part yet, so this is not the signer's verdict on it.
        raise Refusal("reference.wallet_failed", f"no wallet can be made: {error!r}") from error


def sign(psbt: bdk.Psbt, request: SignRequest) -> bdk.Psbt:
    # The binding has no defaults: all but the first two are those of bdk_wallet.
    options = bdk.SignOptions(
        try_finalize=False,
        allow_all_sighashes=True,
        trust_witness_utxo=False,
        assume_height=None,
        sign_with_tap_internal_key=True,
        allow_grinding=True,
    )
    for descriptor in request.grant.descriptors:
        wallet_for(descriptor).sign(psbt, options)
    return psbt


def finalize(psbt: bdk.Psbt) -> bdk.Psbt:
    result = psbt.finalize()
    if not result.could_finalize:
        raise LibraryFailure(repr(result.errors))
    return result.psbt


serve(
    Adapter[bdk.Psbt](
        name="bdkpython",
        package="bdkpython",
        psbt_versions=[0],
        script_types=dict.fromkeys(
            ["roundtrip", "sign", "combine", "finalize", "extract"], ALL_SCRIPT_TYPES
        ),
        features=["native-base64", "bip371-fields"],
        panics=(bdk.InternalError,),
        parse=bdk.Psbt,
        serialize=lambda psbt: psbt.serialize(),
        shape=shape,
        sign=sign,
        combine=lambda first, rest: reduce(bdk.Psbt.combine, rest, first),
        finalize=finalize,
        extract=lambda psbt: bytes(psbt.extract_tx().serialize()),
    )
)
