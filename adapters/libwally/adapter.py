"""libwally-core, through its Python binding."""

from psbt_farm_kit import (
    ALL_SCRIPT_TYPES,
    ECDSA_SCRIPT_TYPES,
    Adapter,
    LibraryFailure,
    Payload,
    Refusal,
    Shape,
    SignRequest,
    serve,
)

import wallycore as wally

Psbt = object  # an opaque handle
NO_FLAGS = 0
SPENDABLE_SCRIPT_TYPES = (*ECDSA_SCRIPT_TYPES, "p2tr-keypath")


def shape(psbt: Psbt) -> Shape:
    return Shape(
        wally.psbt_get_version(psbt),
        wally.psbt_get_num_inputs(psbt),
        wally.psbt_get_num_outputs(psbt),
    )


def sign(psbt: Psbt, request: SignRequest) -> Psbt:
    for key in request.grant.keys:
        wally.psbt_sign(psbt, key.secret, NO_FLAGS)
    if request.grant.master_key:
        wally.psbt_sign_bip32(psbt, wally.bip32_key_from_base58(request.grant.master_key), NO_FLAGS)
    return psbt


def combine(first: Psbt, rest: list[Psbt]) -> Psbt:
    for other in rest:
        wally.psbt_combine(first, other)
    return first


def finalize(psbt: Psbt) -> Psbt:
    wally.psbt_finalize(psbt, NO_FLAGS)
    # The library documents this query, not an error, as the way to learn the outcome.
    if not wally.psbt_is_finalized(psbt):
        raise LibraryFailure("psbt_is_finalized is false after psbt_finalize")
    return psbt


def is_input_finalized(psbt: Psbt, index: int) -> bool:
    if hasattr(wally, "psbt_is_input_finalized"):  # from 0.9.2
        return bool(wally.psbt_is_input_finalized(psbt, index))
    has_witness = wally.psbt_get_input_final_witness_alloc(psbt, index) is not None
    return has_witness or wally.psbt_get_input_final_scriptsig_len(psbt, index) > 0


def finalize_inputs(psbt: Psbt, indexes: list[int]) -> Psbt:
    for index in indexes:
        wally.psbt_finalize_input(psbt, index, NO_FLAGS)
        if not is_input_finalized(psbt, index):
            raise LibraryFailure(f"psbt_is_input_finalized is false for input {index}")
    return psbt


def extract(psbt: Psbt) -> bytes:
    transaction = wally.psbt_extract(psbt, NO_FLAGS)
    return bytes(wally.tx_to_bytes(transaction, wally.WALLY_TX_FLAG_USE_WITNESS))


def convert(psbt: Psbt, version: int) -> Psbt:
    wally.psbt_set_version(psbt, NO_FLAGS, version)
    return psbt


def modifiable_flags(*, inputs: bool, outputs: bool) -> int:
    return int(wally.WALLY_PSBT_TXMOD_INPUTS * inputs | wally.WALLY_PSBT_TXMOD_OUTPUTS * outputs)


def create(payload: Payload) -> Psbt:
    psbt = wally.psbt_init(wally.WALLY_PSBT_VERSION_2, 0, 0, 0, NO_FLAGS)
    if "transactionVersion" in payload:
        wally.psbt_set_tx_version(psbt, payload["transactionVersion"])
    wally.psbt_set_fallback_locktime(psbt, payload["fallbackLocktime"])
    flags = modifiable_flags(
        inputs=payload["inputsModifiable"], outputs=payload["outputsModifiable"]
    )
    wally.psbt_set_tx_modifiable_flags(psbt, flags)
    return psbt


def add_input(psbt: Psbt, payload: Payload) -> Psbt:
    # Its locktime setters see one input alone, so BIP370's checks of the others are the caller's.
    if "requiredHeightLocktime" in payload or "requiredTimeLocktime" in payload:
        raise Refusal("operation.unsupported", "has no call that adds an input with a locktime")
    index = wally.psbt_get_num_inputs(psbt)
    txid = bytes.fromhex(payload["previousTxid"])[::-1]
    sequence = payload.get("sequence", wally.WALLY_TX_SEQUENCE_FINAL)
    tx_input = wally.tx_input_init(txid, payload["outputIndex"], sequence, None, None)
    wally.psbt_add_tx_input_at(psbt, index, NO_FLAGS, tx_input)
    return psbt


def add_output(psbt: Psbt, payload: Payload) -> Psbt:
    # The binding takes None for empty bytes.
    script = bytes.fromhex(payload["scriptHex"]) or None
    tx_output = wally.tx_output_init(payload["amountSats"], script)
    wally.psbt_add_tx_output_at(psbt, wally.psbt_get_num_outputs(psbt), NO_FLAGS, tx_output)
    return psbt


def remove_input(psbt: Psbt, payload: Payload) -> Psbt:
    wally.psbt_remove_input(psbt, payload["index"])
    return psbt


def remove_output(psbt: Psbt, payload: Payload) -> Psbt:
    wally.psbt_remove_output(psbt, payload["index"])
    return psbt


def set_sequence(psbt: Psbt, payload: Payload) -> Psbt:
    wally.psbt_set_input_sequence(psbt, payload["index"], payload["sequence"])
    return psbt


def seal(psbt: Psbt, payload: Payload) -> Psbt:
    scope = payload["scope"]
    sealed = modifiable_flags(inputs=scope != "outputs", outputs=scope != "inputs")
    wally.psbt_set_tx_modifiable_flags(psbt, wally.psbt_get_tx_modifiable_flags(psbt) & ~sealed)
    return psbt


serve(
    Adapter[Psbt](
        name="libwally",
        package="wallycore",
        psbt_versions=[0, 2],
        script_types={
            "roundtrip": ALL_SCRIPT_TYPES,
            "sign": SPENDABLE_SCRIPT_TYPES,
            "combine": ALL_SCRIPT_TYPES,
            "finalize": SPENDABLE_SCRIPT_TYPES,
            "finalize-inputs": SPENDABLE_SCRIPT_TYPES,
            "extract": ALL_SCRIPT_TYPES,
            "convert": ALL_SCRIPT_TYPES,
            "construct": ALL_SCRIPT_TYPES,
        },
        features=[
            "native-base64",
            "bip371-fields",
            "master-key-v1",
            "psbt-v0-to-v2",
            "psbt-v2-to-v0",
            "bip370-constructor",
            "bip370-locktime",
            "constructor-remove-v1",
            "constructor-sequence-v1",
            "constructor-seal-v1",
        ],
        parse=lambda text: wally.psbt_from_base64(text, NO_FLAGS),
        serialize=lambda psbt: wally.psbt_to_base64(psbt, NO_FLAGS),
        shape=shape,
        sign=sign,
        combine=combine,
        finalize=finalize,
        finalize_inputs=finalize_inputs,
        extract=extract,
        convert=convert,
        create=create,
        edits={
            "add-input": add_input,
            "add-output": add_output,
            "remove-input": remove_input,
            "remove-output": remove_output,
            "set-sequence": set_sequence,
            "seal": seal,
        },
        locktime=wally.psbt_get_locktime,
    )
)
