"""embit.

Its `finalize_psbt` goes from signatures to a transaction in one step and yields no PSBT, so it is
neither the protocol's `finalize` nor its `extract`.
"""

import re
from base64 import b64encode
from inspect import signature

from psbt_farm_kit import (
    ALL_SCRIPT_TYPES,
    ECDSA_SCRIPT_TYPES,
    Adapter,
    Grant,
    Key,
    Refusal,
    Shape,
    SignRequest,
    decode_base64,
    serve,
)

from embit.bip32 import HDKey
from embit.ec import PrivateKey
from embit.psbt import PSBT, InputScope

HAS_BASE64 = hasattr(PSBT, "from_base64")  # from 0.2.0
HAS_SIGHASH = "sighash" in signature(PSBT.sign_with).parameters  # from 0.2.0
SIGNS_WITH_LONE_KEY = HAS_SIGHASH  # they came together
HAS_VERSION_2 = "version" in signature(PSBT).parameters  # from 0.4.0
HAS_TAPROOT = hasattr(InputScope, "is_taproot")  # from 0.4.6
SIGNS_LEAVES = hasattr(PSBT, "sign_input_with_tapkey")  # from 0.8.0

CARRIED_SCRIPT_TYPES = ALL_SCRIPT_TYPES if HAS_TAPROOT else ECDSA_SCRIPT_TYPES
SIGNED_SCRIPT_TYPES = [
    name for name in CARRIED_SCRIPT_TYPES if SIGNS_LEAVES or name != "p2tr-scriptpath"
]


def parse(text: str) -> PSBT:
    return PSBT.from_base64(text) if HAS_BASE64 else PSBT.parse(decode_base64(text))


def serialize(psbt: PSBT) -> str:
    return str(psbt.to_base64()) if HAS_BASE64 else b64encode(psbt.serialize()).decode()


def shape(psbt: PSBT) -> Shape:
    version = psbt.version if HAS_VERSION_2 else None
    return Shape(version or 0, len(psbt.inputs), len(psbt.outputs))


def signer_of(key: Key, grant: Grant) -> PrivateKey | HDKey:
    """Early releases document an HD root as the signer, so they get one wherever there is one."""
    private = PrivateKey(key.secret)
    # A key whose origin has no path is a root, under any chain code.
    is_root = re.search(rf"\[[0-9a-f]{{8}}\]{key.wif}", " ".join(grant.descriptors))
    # The first Taproot releases cannot match a root to BIP371's origins.
    if is_root and not HAS_TAPROOT:
        return HDKey(private, bytes(32))
    if not SIGNS_WITH_LONE_KEY:
        raise Refusal("reference.no_root_key", "it signs only from a root, which was not granted")
    return private


def sign(psbt: PSBT, request: SignRequest) -> PSBT:
    # None tells the library to follow each input's own sighash type.
    options = {"sighash": request.sighash_type} if HAS_SIGHASH else {}
    for key in request.grant.keys:
        psbt.sign_with(signer_of(key, request.grant), **options)
    if request.grant.master_key:
        psbt.sign_with(HDKey.from_base58(request.grant.master_key), **options)
    return psbt


serve(
    Adapter[PSBT](
        name="embit",
        package="embit",
        psbt_versions=[0, 2] if HAS_VERSION_2 else [0],
        script_types={"roundtrip": CARRIED_SCRIPT_TYPES, "sign": SIGNED_SCRIPT_TYPES},
        # No bip371-fields: the key-path signature and the output's tree pass as unknown fields.
        features=[
            *(["native-base64"] if HAS_BASE64 else []),
            *(["caller-sighash-v1"] if HAS_SIGHASH else []),
            "master-key-v1",
        ],
        parse=parse,
        serialize=serialize,
        shape=shape,
        sign=sign,
    )
)
