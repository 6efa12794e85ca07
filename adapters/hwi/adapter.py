"""The PSBT class of the Hardware Wallet Interface, without any device."""

from importlib.util import find_spec

from psbt_farm_kit import ALL_SCRIPT_TYPES, ECDSA_SCRIPT_TYPES, Adapter, Shape, serve

if find_spec("hwilib.psbt"):  # from 2.0.0
    from hwilib.psbt import PSBT, PartiallySignedInput
else:
    from hwilib.serializations import PSBT, PartiallySignedInput

HAS_VERSION_2 = hasattr(PSBT, "convert_to_v2")  # from 2.1.0
HAS_TAPROOT = hasattr(PartiallySignedInput, "PSBT_IN_TAP_KEY_SIG")  # from 2.1.0
HAS_MUSIG2 = hasattr(PartiallySignedInput, "PSBT_IN_MUSIG2_PUB_NONCE")  # from 3.2.0


def parse(text: str) -> PSBT:
    psbt = PSBT()
    psbt.deserialize(text)
    return psbt


def shape(psbt: PSBT) -> Shape:
    return Shape(psbt.version if HAS_VERSION_2 else 0, len(psbt.inputs), len(psbt.outputs))


def convert(psbt: PSBT, version: int) -> PSBT:
    if version == 2:
        psbt.convert_to_v2()
    else:
        psbt.convert_to_v0()
    return psbt


serve(
    Adapter[PSBT](
        name="hwi",
        package="hwi",
        psbt_versions=[0, 2] if HAS_VERSION_2 else [0],
        script_types=dict.fromkeys(
            ["roundtrip", "convert"], ALL_SCRIPT_TYPES if HAS_TAPROOT else ECDSA_SCRIPT_TYPES
        ),
        features=[
            "native-base64",
            *(["bip371-fields"] if HAS_TAPROOT else []),
            *(["bip373-fields"] if HAS_MUSIG2 else []),
            *(["psbt-v0-to-v2", "psbt-v2-to-v0"] if HAS_VERSION_2 else []),
        ],
        parse=parse,
        serialize=lambda psbt: psbt.serialize(),
        shape=shape,
        convert=convert if HAS_VERSION_2 else None,
    )
)
