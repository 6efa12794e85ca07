"""buidl, on its own Python curve arithmetic."""

from typing import NoReturn

from psbt_farm_kit import ECDSA_SCRIPT_TYPES, Adapter, Shape, SignRequest, serve

from buidl.ecc import PrivateKey
from buidl.psbt import PSBT
from buidl.tx import TxFetcher


def refuse_download(tx_id: str, *_args: object, **_kwargs: object) -> NoReturn:
    raise OSError(f"buidl tried to download transaction {tx_id}")


# buidl asks a block explorer for a spent output that the PSBT lacks, even while parsing.
# That fails without a network in any case; this keeps it from trying where there is no sandbox.
TxFetcher.fetch = refuse_download


def sign(psbt: PSBT, request: SignRequest) -> PSBT:
    keys = [PrivateKey(int.from_bytes(key.secret, "big")) for key in request.grant.keys]
    psbt.sign_with_private_keys(keys)
    return psbt


def combine(first: PSBT, rest: list[PSBT]) -> PSBT:
    for other in rest:
        first.combine(other)
    return first


def finalize(psbt: PSBT) -> PSBT:
    psbt.finalize()
    return psbt


serve(
    Adapter[PSBT](
        name="buidl",
        package="buidl",
        psbt_versions=[0],
        script_types=dict.fromkeys(
            ["roundtrip", "sign", "combine", "finalize", "extract"], ECDSA_SCRIPT_TYPES
        ),
        features=["native-base64"],
        parse=lambda text: PSBT.parse_base64(text),
        serialize=lambda psbt: psbt.serialize_base64(),
        shape=lambda psbt: Shape(0, len(psbt.psbt_ins), len(psbt.psbt_outs)),
        sign=sign,
        combine=combine,
        finalize=finalize,
        extract=lambda psbt: psbt.final_tx().serialize(),
    )
)
