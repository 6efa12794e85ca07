"""embit.

Its `finalize_psbt` goes from signatures to a transaction in one step and yields no PSBT, so it is
neither the protocol's `finalize` nor its `extract`.
"""

from psbt_farm_kit import ALL_SCRIPT_TYPES, Adapter, Shape, SignRequest, serve

from embit.bip32 import HDKey
from embit.ec import PrivateKey
from embit.psbt import PSBT


def sign(psbt: PSBT, request: SignRequest) -> PSBT:
    for key in request.grant.keys:
        # None tells the library to follow each input's own sighash type.
        psbt.sign_with(PrivateKey(key.secret), sighash=request.sighash_type)
    if request.grant.master_key:
        psbt.sign_with(HDKey.from_base58(request.grant.master_key), sighash=request.sighash_type)
    return psbt


serve(
    Adapter[PSBT](
        name="embit",
        package="embit",
        psbt_versions=[0, 2],
        script_types=dict.fromkeys(["roundtrip", "sign"], ALL_SCRIPT_TYPES),
        # No bip371-fields: the key-path signature and the output's tree pass as unknown fields.
        features=["native-base64", "caller-sighash-v1", "master-key-v1"],
        parse=lambda text: PSBT.from_base64(text),
        serialize=lambda psbt: psbt.to_base64(),
        shape=lambda psbt: Shape(psbt.version or 0, len(psbt.inputs), len(psbt.outputs)),
        sign=sign,
    )
)
