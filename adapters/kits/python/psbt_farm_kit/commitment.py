"""The commitment to a PSBT's unsigned transaction, read from raw bytes.

Only the framing and the transaction's own fields are read, so other faults reach the library.
"""

import hashlib
from enum import IntEnum

_MAGIC = b"psbt\xff"
_FINAL_SEQUENCE = b"\xff" * 4
_ZERO = bytes(4)
_COMPACT_SIZE_WIDTHS = {0xFD: 2, 0xFE: 4, 0xFF: 8}


class NoCommitment(Exception):
    """The bytes do not describe exactly one unsigned transaction."""


class _Global(IntEnum):
    UNSIGNED_TX = 0x00
    TX_VERSION = 0x02
    FALLBACK_LOCKTIME = 0x03
    INPUT_COUNT = 0x04
    OUTPUT_COUNT = 0x05
    VERSION = 0xFB


class _Input(IntEnum):
    PREVIOUS_TXID = 0x0E
    OUTPUT_INDEX = 0x0F
    SEQUENCE = 0x10
    REQUIRED_TIME_LOCKTIME = 0x11
    REQUIRED_HEIGHT_LOCKTIME = 0x12


class _Output(IntEnum):
    AMOUNT = 0x03
    SCRIPT = 0x04


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def take(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        if self._position > len(self._data):
            raise NoCommitment("the data ends early")
        return self._data[start : self._position]

    def compact_size(self) -> int:
        first = self.take(1)[0]
        width = _COMPACT_SIZE_WIDTHS.get(first)
        return int.from_bytes(self.take(width), "little") if width else first


class _Map:
    """The fields of one map that have no key data."""

    def __init__(self, reader: _Reader) -> None:
        self._values: dict[int, list[bytes]] = {}
        while key := reader.take(reader.compact_size()):
            value = reader.take(reader.compact_size())
            if len(key) == 1:
                self._values.setdefault(key[0], []).append(value)

    def optional(self, field: IntEnum, size: int | None = None) -> bytes | None:
        values = self._values.get(field)
        if values is None:
            return None
        if len(values) > 1:
            raise NoCommitment(f"{field.name} is repeated")
        if size is not None and len(values[0]) != size:
            raise NoCommitment(f"{field.name} is not {size} bytes long")
        return values[0]

    def required(self, field: IntEnum, size: int | None = None) -> bytes:
        value = self.optional(field, size)
        if value is None:
            raise NoCommitment(f"{field.name} is missing")
        return value

    def count(self, field: IntEnum) -> int:
        return _Reader(self.required(field)).compact_size()


def _compact_size(number: int) -> bytes:
    if number < 0xFD:
        return bytes([number])
    if number <= 0xFFFF:
        return b"\xfd" + number.to_bytes(2, "little")
    return b"\xfe" + number.to_bytes(4, "little")


def _locktime(global_map: _Map, inputs: list[_Map]) -> bytes:
    """BIP370: the greatest of the kind that every constrained input allows, heights first."""
    kinds = (_Input.REQUIRED_HEIGHT_LOCKTIME, _Input.REQUIRED_TIME_LOCKTIME)
    constrained = [entry for entry in inputs if any(entry.optional(kind, 4) for kind in kinds)]
    if not constrained:
        return global_map.optional(_Global.FALLBACK_LOCKTIME, 4) or _ZERO
    for kind in kinds:
        values = [value for entry in constrained if (value := entry.optional(kind, 4))]
        if len(values) == len(constrained):
            return max(values, key=lambda value: int.from_bytes(value, "little"))
    raise NoCommitment("the inputs require both a height and a time locktime")


def _rebuild_transaction(global_map: _Map, reader: _Reader) -> bytes:
    inputs = [_Map(reader) for _ in range(global_map.count(_Global.INPUT_COUNT))]
    outputs = [_Map(reader) for _ in range(global_map.count(_Global.OUTPUT_COUNT))]
    parts = [global_map.required(_Global.TX_VERSION, 4), _compact_size(len(inputs))]
    for entry in inputs:
        parts += [
            entry.required(_Input.PREVIOUS_TXID, 32),
            entry.required(_Input.OUTPUT_INDEX, 4),
            _compact_size(0),
            entry.optional(_Input.SEQUENCE, 4) or _FINAL_SEQUENCE,
        ]
    parts.append(_compact_size(len(outputs)))
    for entry in outputs:
        script = entry.required(_Output.SCRIPT)
        parts += [entry.required(_Output.AMOUNT, 8), _compact_size(len(script)), script]
    parts.append(_locktime(global_map, inputs))
    return b"".join(parts)


def _unsigned_transaction(psbt: bytes) -> bytes:
    reader = _Reader(psbt)
    if reader.take(len(_MAGIC)) != _MAGIC:
        raise NoCommitment("the magic bytes are wrong")
    global_map = _Map(reader)
    if global_map.optional(_Global.VERSION) != (2).to_bytes(4, "little"):
        return global_map.required(_Global.UNSIGNED_TX)
    transaction = _rebuild_transaction(global_map, reader)
    # A library that ignores the version would sign this field instead.
    if global_map.optional(_Global.UNSIGNED_TX) not in (None, transaction):
        raise NoCommitment("UNSIGNED_TX and the version 2 fields disagree")
    return transaction


def digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def commitment_of(psbt: bytes) -> str:
    return digest(_unsigned_transaction(psbt))
