"""The closed shape of each payload. Values are checked for type and width, never for sense."""

import base64
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .errors import Refusal

Payload = Mapping[str, Any]


class Field(NamedTuple):
    expected: str
    accepts: Callable[[Any], bool]
    required: bool = True


Fields = Mapping[str, Field]


def _optional(field: Field) -> Field:
    return field._replace(required=False)


def _unsigned(bits: int) -> Field:
    return Field(
        f"an integer from 0 to {2**bits - 1}",
        lambda value: type(value) is int and 0 <= value < 2**bits,
    )


def _one_of(*choices: str | int) -> Field:
    return Field(
        " or ".join(map(repr, choices)),
        lambda value: type(value) in (str, int) and value in choices,
    )


def _matching(expected: str, pattern: str) -> Field:
    return Field(expected, lambda value: type(value) is str and bool(re.fullmatch(pattern, value)))


def _is_psbt_list(value: Any) -> bool:
    return type(value) is list and 2 <= len(value) <= 16 and all(map(_TEXT.accepts, value))


def _is_index_list(value: Any) -> bool:
    return type(value) is list and all(map(_U32.accepts, value)) and 0 < len(value) == len({*value})


_TEXT = Field("a string", lambda value: type(value) is str)
_BOOLEAN = Field("true or false", lambda value: type(value) is bool)
_U32 = _unsigned(32)
_PSBT = {"psbt": _TEXT}
_FIXTURE = {**_PSBT, "network": _TEXT, "fixtureId": _TEXT}

SAFE_ID = _matching("a safe id", r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
CALLER_SIGHASH_FIELDS: Fields = {"sighashType": _optional(_U32)}

OPERATION_FIELDS: Mapping[str, Fields] = {
    "hello": {},
    "native-parse": _PSBT,
    "roundtrip": _PSBT,
    "sign": _FIXTURE,
    "combine": {"psbts": Field("a list of 2 to 16 strings", _is_psbt_list)},
    "finalize": _FIXTURE,
    "finalize-inputs": {
        **_FIXTURE,
        "inputIndexes": Field("a list of one or more distinct indexes", _is_index_list),
    },
    "extract": _PSBT,
    "convert": {**_PSBT, "targetVersion": _one_of(0, 2)},
    "construct": {"action": _TEXT},
}

ACTION_FIELDS: Mapping[str, Fields] = {
    "create": {
        "inputsModifiable": _BOOLEAN,
        "outputsModifiable": _BOOLEAN,
        "fallbackLocktime": _U32,
        "transactionVersion": _optional(_U32),
    },
    "add-input": {
        **_PSBT,
        "previousTxid": _matching("64 lower-case hex digits", r"[0-9a-f]{64}"),
        "outputIndex": _U32,
        "sequence": _optional(_U32),
        "requiredHeightLocktime": _optional(_U32),
        "requiredTimeLocktime": _optional(_U32),
    },
    "add-output": {
        **_PSBT,
        "amountSats": _unsigned(63),
        "scriptHex": _matching("bytes in lower-case hex", r"(?:[0-9a-f]{2})*"),
    },
    "remove-input": {**_PSBT, "index": _U32},
    "remove-output": {**_PSBT, "index": _U32},
    "set-sequence": {**_PSBT, "index": _U32, "sequence": _U32},
    "seal": {**_PSBT, "scope": _one_of("inputs", "outputs", "all")},
}


def check_fields(given: Payload, fields: Fields, error_class: str) -> None:
    for key in given:
        if key not in fields:
            raise Refusal(error_class, f"unknown key {key!r}")
    for key, field in fields.items():
        if key not in given:
            if field.required:
                raise Refusal(error_class, f"{key} is missing")
        elif not field.accepts(given[key]):
            raise Refusal(error_class, f"{key} must be {field.expected}")


def decode_base64(text: str) -> bytes:
    """Decode canonical base64. An adapter without `native-base64` calls this in `parse`."""
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError as error:
        raise Refusal("protocol.invalid_payload", f"psbt is not base64: {error}") from error
    if base64.b64encode(data).decode() != text:
        raise Refusal("protocol.invalid_payload", "psbt is not canonical base64")
    return data
