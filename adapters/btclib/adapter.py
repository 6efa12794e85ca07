"""btclib, on its own Python curve arithmetic."""

from psbt_farm_kit import ALL_SCRIPT_TYPES, Adapter, Key, Shape, SignRequest, serve

from btclib import psbt as roles
from btclib.ecc import dsa, ssa
from btclib.psbt import Psbt
from btclib.script.taproot import output_prvkey_from_merkle_root


class GrantedKeys:
    """The `KeyManager` that btclib asks of a caller who holds plain keys."""

    def __init__(self, keys: list[Key]) -> None:
        self._secrets = {
            spelling: int.from_bytes(key.secret, "big")
            for key in keys
            for spelling in (key.public_key, key.public_key[1:])
        }

    def sign_ecdsa(self, pub_key: bytes, origin: object, msg_hash: bytes) -> bytes | None:
        secret = self._secrets.get(pub_key)
        return dsa.sign_(msg_hash, secret).serialize() if secret else None

    def sign_schnorr(
        self, pub_key: bytes, origin: object, msg_hash: bytes, merkle_root: bytes
    ) -> bytes | None:
        secret = self._secrets.get(pub_key)
        tweaked = output_prvkey_from_merkle_root(secret, merkle_root) if secret else None
        return ssa.sign_(msg_hash, tweaked).serialize() if tweaked else None

    def sign_schnorr_script_path(
        self, pub_key: bytes, origin: object, msg_hash: bytes, leaf_hash: bytes
    ) -> bytes | None:
        secret = self._secrets.get(pub_key)
        return ssa.sign_(msg_hash, secret).serialize() if secret else None


def sign(psbt: Psbt, request: SignRequest) -> Psbt:
    signed, _signed_inputs = roles.sign(psbt, GrantedKeys(request.grant.keys))
    return signed


serve(
    Adapter[Psbt](
        name="btclib",
        package="btclib",
        psbt_versions=[0, 2],
        script_types=dict.fromkeys(
            ["roundtrip", "sign", "combine", "finalize", "extract", "convert"], ALL_SCRIPT_TYPES
        ),
        features=[
            "native-base64",
            "bip371-fields",
            "bip373-fields",
            "bip375-fields",
            "randomized-signatures",
            "psbt-v0-to-v2",
            "psbt-v2-to-v0",
        ],
        parse=lambda text: Psbt.b64decode(text),
        serialize=lambda psbt: psbt.b64encode(),
        shape=lambda psbt: Shape(psbt.version, len(psbt.inputs), len(psbt.outputs)),
        sign=sign,
        combine=lambda first, rest: roles.combine([first, *rest]),
        finalize=lambda psbt: roles.finalize(psbt),
        extract=lambda psbt: roles.extract_tx(psbt).serialize(include_witness=True),
        convert=lambda psbt, version: psbt.to_v2() if version == 2 else psbt.to_v0(),
    )
)
