"""btclib, on its own Python curve arithmetic unless the release requires libsecp256k1."""

from importlib.util import find_spec

from psbt_farm_kit import (
    ALL_SCRIPT_TYPES,
    ECDSA_SCRIPT_TYPES,
    Adapter,
    Key,
    Shape,
    SignRequest,
    serve,
)

if not find_spec("btclib.psbt"):  # from 2026.9.29
    raise SystemExit("this release has no PSBT code, which has moved to the package btclib-wallet")

# In 2023.1.17 and 2023.2.3 a cycle of imports resolves only when it is entered here.
import btclib.b32  # noqa: F401
from btclib.ecc import dsa, ssa
from btclib.psbt import psbt as roles
from btclib.psbt import psbt_in
from btclib.psbt.psbt import Psbt
from btclib.script import taproot

HAS_BIP371 = hasattr(psbt_in, "PSBT_IN_TAP_KEY_SIG")  # from 2023.7.12
HAS_BIP373 = hasattr(psbt_in, "PSBT_IN_MUSIG2_PUB_NONCE")  # from 2026.8.7
HAS_BIP375 = hasattr(psbt_in, "PSBT_IN_SP_ECDH_SHARE")  # from 2026.8.21
HAS_VERSION_2 = hasattr(Psbt, "to_v2")  # from 2026.8.7
# 2026.8.7 brought the signer, taught the finalizer Taproot, and renamed the roles.
SIGNS = hasattr(roles, "sign")
SIGNS_LEAVES = SIGNS and hasattr(roles.KeyManager, "sign_schnorr_script_path")  # from 2026.8.9
combine = roles.combine if SIGNS else roles.combine_psbts
finalize = roles.finalize if SIGNS else roles.finalize_psbt

CARRIED_SCRIPT_TYPES = ALL_SCRIPT_TYPES if HAS_BIP371 else ECDSA_SCRIPT_TYPES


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
        tweaked = taproot.output_prvkey_from_merkle_root(secret, merkle_root) if secret else None
        return ssa.sign_(msg_hash, tweaked).serialize() if tweaked else None

    def sign_schnorr_script_path(
        self, pub_key: bytes, origin: object, msg_hash: bytes, leaf_hash: bytes
    ) -> bytes | None:
        secret = self._secrets.get(pub_key)
        return ssa.sign_(msg_hash, secret).serialize() if secret else None


def sign(psbt: Psbt, request: SignRequest) -> Psbt:
    signed, _signed_inputs = roles.sign(psbt, GrantedKeys(request.grant.keys))
    return signed


def convert(psbt: Psbt, version: int) -> Psbt:
    return psbt.to_v2() if version == 2 else psbt.to_v0()


serve(
    Adapter[Psbt](
        name="btclib",
        package="btclib",
        psbt_versions=[0, 2] if HAS_VERSION_2 else [0],
        script_types={
            **dict.fromkeys(["roundtrip", "combine", "extract", "convert"], CARRIED_SCRIPT_TYPES),
            "sign": ALL_SCRIPT_TYPES if SIGNS_LEAVES else (*ECDSA_SCRIPT_TYPES, "p2tr-keypath"),
            "finalize": ALL_SCRIPT_TYPES if SIGNS else ECDSA_SCRIPT_TYPES,
        },
        features=[
            "native-base64",
            *(["bip371-fields"] if HAS_BIP371 else []),
            *(["bip373-fields"] if HAS_BIP373 else []),
            *(["bip375-fields"] if HAS_BIP375 else []),
            *(["randomized-signatures"] if SIGNS else []),
            *(["psbt-v0-to-v2", "psbt-v2-to-v0"] if HAS_VERSION_2 else []),
        ],
        parse=lambda text: Psbt.b64decode(text),
        serialize=lambda psbt: psbt.b64encode(),
        shape=lambda psbt: Shape(psbt.version, len(psbt.inputs), len(psbt.outputs)),
        sign=sign if SIGNS else None,
        combine=lambda first, rest: combine([first, *rest]),
        finalize=finalize,
        extract=lambda psbt: roles.extract_tx(psbt).serialize(include_witness=True),
        convert=convert if HAS_VERSION_2 else None,
    )
)
