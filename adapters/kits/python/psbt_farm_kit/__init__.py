"""The adapter protocol for Python libraries: declare an `Adapter` and `serve` it.

Import this before the library. From then on, whatever is printed goes to stderr.
"""

from .declaration import ALL_SCRIPT_TYPES, ECDSA_SCRIPT_TYPES, Adapter, Shape, SignRequest
from .errors import LibraryFailure, Refusal
from .grants import Grant, Key
from .payloads import Payload, decode_base64
from .server import serve

__all__ = [
    "ALL_SCRIPT_TYPES",
    "ECDSA_SCRIPT_TYPES",
    "Adapter",
    "Grant",
    "Key",
    "LibraryFailure",
    "Payload",
    "Refusal",
    "Shape",
    "SignRequest",
    "decode_base64",
    "serve",
]
