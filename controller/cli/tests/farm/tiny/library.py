"""A library that only splits a PSBT into entries. `publish.py` gives each release its fault."""

import base64
import itertools

FAULT = ""
if FAULT == "will-not-load":
    raise ImportError("no such luck")

calls = itertools.count(1)


def skip(raw, at):
    """The end of the length-prefixed bytes at `at`."""
    width = {0xFD: 2, 0xFE: 4, 0xFF: 8}.get(raw[at], 0)
    return (
        at
        + 1
        + width
        + (int.from_bytes(raw[at + 1 : at + 1 + width], "little") if width else raw[at])
    )


def parse(text):
    raw, at, maps = base64.b64decode(text), 5, [[]]
    while at < len(raw):
        if raw[at] == 0:
            maps.append([])
            at += 1
        else:
            end = skip(raw, skip(raw, at))
            maps[-1].append(raw[at:end])
            at = end
    inputs(maps)
    return maps[:-1]


def inputs(maps):
    transaction = {entry[:2]: entry for entry in maps[0]}[b"\x01\x00"]
    return transaction[7 if transaction[2] < 0xFD else 9]


def serialize(maps):
    # Only in a process that has worked for a while, so never when the cell runs again by itself.
    stumbles = FAULT == "flaky" and next(calls) == 8
    if FAULT == "drops-utxos" or stumbles:
        maps[1] = [entry for entry in maps[1] if entry[1] > 0x01]
    return base64.b64encode(
        b"psbt\xff" + b"".join(b"".join(entries) + b"\0" for entries in maps)
    ).decode()
