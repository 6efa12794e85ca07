"""Lines in and out. Importing this module reserves the real stdout for responses."""

import os
import sys
from collections.abc import Iterator

MAX_LINE_BYTES = 4 * 1024 * 1024

# Done on the descriptor, and at import, to catch native code and what a library prints as it loads.
_responses = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.stdout = sys.stderr


def read_lines() -> Iterator[bytes | None]:
    """Yield each line until stdin ends, and None in place of one that is past the limit."""
    while line := sys.stdin.buffer.readline(MAX_LINE_BYTES + 1):
        if line.endswith(b"\n") or len(line) <= MAX_LINE_BYTES:
            yield line
            continue
        while line and not line.endswith(b"\n"):
            line = sys.stdin.buffer.readline(MAX_LINE_BYTES)
        yield None


def write_line(line: bytes) -> None:
    _responses.write(line + b"\n")
    _responses.flush()
