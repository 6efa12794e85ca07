"""What an adapter declares, and the capabilities that follow from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from .grants import Grant
from .payloads import Payload

Psbt = TypeVar("Psbt")

ECDSA_SCRIPT_TYPES = ("p2pkh", "p2wpkh", "p2sh-p2wpkh", "p2sh-p2wsh", "p2wsh")
ALL_SCRIPT_TYPES = (*ECDSA_SCRIPT_TYPES, "p2tr-keypath", "p2tr-scriptpath")

_KIT_FEATURES = ("farm-fixtures-v1", "fixture-commitment-sha256")
_ROLES = {
    "native-parse": "parser",
    "sign": "signer",
    "combine": "combiner",
    "finalize": "finalizer",
    "finalize-inputs": "finalizer",
    "extract": "extractor",
    "construct": "constructor",
}


class Shape(NamedTuple):
    psbt_version: int
    inputs: int
    outputs: int


class SignRequest(NamedTuple):
    grant: Grant
    sighash_type: int | None
    """The caller's choice, which only an adapter with `caller-sighash-v1` is given."""


@dataclass(frozen=True, kw_only=True)
class Adapter(Generic[Psbt]):
    """A library's calls over its own `Psbt` type. Giving a call declares its operation.

    A call that changes a PSBT returns the result, which may be the object that it was given.
    """

    name: str
    package: str
    """The installed distribution whose version is reported."""
    psbt_versions: Sequence[int]
    script_types: Mapping[str, Sequence[str]]
    """By operation. Those of an operation that has no call are not claimed."""
    features: Sequence[str] = ()
    panics: tuple[type[Exception], ...] = ()
    """The exceptions by which a binding reports a panic in its native code."""

    parse: Callable[[str], Psbt]
    serialize: Callable[[Psbt], str]
    shape: Callable[[Psbt], Shape]
    sign: Callable[[Psbt, SignRequest], Psbt] | None = None
    combine: Callable[[Psbt, list[Psbt]], Psbt] | None = None
    """Merges the list into the first."""
    finalize: Callable[[Psbt], Psbt] | None = None
    finalize_inputs: Callable[[Psbt, list[int]], Psbt] | None = None
    extract: Callable[[Psbt], bytes] | None = None
    convert: Callable[[Psbt, int], Psbt] | None = None
    create: Callable[[Payload], Psbt] | None = None
    edits: Mapping[str, Callable[[Psbt, Payload], Psbt]] = field(default_factory=dict)
    """The `construct` actions other than `create`, by name."""
    locktime: Callable[[Psbt], int] | None = None

    def operations(self) -> list[str]:
        calls = {
            "sign": self.sign,
            "combine": self.combine,
            "finalize": self.finalize,
            "finalize-inputs": self.finalize_inputs,
            "extract": self.extract,
            "convert": self.convert,
            "construct": self.create,
        }
        return ["hello", "native-parse", "roundtrip", *(name for name in calls if calls[name])]

    def capabilities(self) -> dict[str, object]:
        operations = self.operations()
        script_types = {
            operation: names
            for operation, names in self.script_types.items()
            if operation in operations
        }
        claimed = {name for names in script_types.values() for name in names}
        return {
            "operations": operations,
            "roles": list(dict.fromkeys(_ROLES[name] for name in operations if name in _ROLES)),
            "psbtVersions": self.psbt_versions,
            "scriptTypes": [name for name in ALL_SCRIPT_TYPES if name in claimed],
            "operationScriptTypes": script_types,
            "features": [*_KIT_FEATURES, *self.features],
        }
