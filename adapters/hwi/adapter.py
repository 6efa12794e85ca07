"""The PSBT class of the Hardware Wallet Interface, without any device."""

from psbt_farm_kit import ALL_SCRIPT_TYPES, Adapter, Shape, serve

from hwilib.psbt import PSBT


def parse(text: str) -> PSBT:
    psbt = PSBT()
    psbt.deserialize(text)
    return psbt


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
        psbt_versions=[0, 2],
        script_types=dict.fromkeys(["roundtrip", "convert"], ALL_SCRIPT_TYPES),
        features=[
            "native-base64",
            "bip371-fields",
            "bip373-fields",
            "psbt-v0-to-v2",
            "psbt-v2-to-v0",
        ],
        parse=parse,
        serialize=lambda psbt: psbt.serialize(),
        shape=lambda psbt: Shape(psbt.version, len(psbt.inputs), len(psbt.outputs)),
        convert=convert,
    )
)
