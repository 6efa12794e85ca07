"""Each operation as a series of library steps, every step under its own error class."""

from collections.abc import Callable, Mapping
from typing import Generic, ParamSpec, TypeVar

from .declaration import Adapter, Psbt, SignRequest
from .errors import ADAPTER_FAULT, Refusal, library_step
from .grants import Grant, authorize
from .payloads import ACTION_FIELDS, CALLER_SIGHASH_FIELDS, OPERATION_FIELDS, Payload, check_fields

Output = dict[str, object]
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_CONVERSION_FEATURES = {0: "psbt-v2-to-v0", 2: "psbt-v0-to-v2"}


def _unsupported(what: str) -> Refusal:
    return Refusal("operation.unsupported", f"this adapter does not declare {what}")


class Operations(Generic[Psbt]):
    def __init__(self, adapter: Adapter[Psbt], grants: Mapping[str, Grant]) -> None:
        self._adapter = adapter
        self._grants = grants
        handlers: dict[str, Callable[[Payload], Output]] = {
            "hello": lambda _: adapter.capabilities(),
            "native-parse": self._native_parse,
            "roundtrip": lambda payload: self._serialize(self._parse(payload["psbt"])),
            "sign": self._sign,
            "combine": self._combine,
            "finalize": self._finalize,
            "finalize-inputs": self._finalize_inputs,
            "extract": self._extract,
            "convert": self._convert,
            "construct": self._construct,
        }
        self._handlers = {name: handlers[name] for name in adapter.operations()}

    def run(self, operation: str, payload: Payload) -> Output:
        if operation not in self._handlers:
            raise _unsupported(f"the operation {operation!r}")
        self._check_payload(operation, payload)
        return self._handlers[operation](payload)

    def _check_payload(self, operation: str, payload: Payload) -> None:
        fields = dict(OPERATION_FIELDS[operation])
        if operation == "sign" and "caller-sighash-v1" in self._adapter.features:
            fields.update(CALLER_SIGHASH_FIELDS)
        if operation == "construct":
            action = payload.get("action")
            if not isinstance(action, str) or action not in ACTION_FIELDS:
                actions = ", ".join(ACTION_FIELDS)
                raise Refusal("protocol.invalid_payload", f"action must be one of {actions}")
            fields.update(ACTION_FIELDS[action])
        check_fields(payload, fields, "protocol.invalid_payload")

    def _call(
        self,
        error_class: str,
        call: Callable[_Arguments, _Result] | None,
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        assert call is not None, "only declared operations have a handler"
        with library_step(error_class, self._adapter.panics):
            return call(*args, **kwargs)

    def _parse(self, text: str) -> Psbt:
        return self._call("psbt.parse_failed", self._adapter.parse, text)

    def _parse_granted(self, payload: Payload) -> tuple[Psbt, Grant]:
        grant = authorize(self._grants, payload)
        return self._parse(payload["psbt"]), grant

    def _serialize(self, psbt: Psbt) -> Output:
        return {"psbt": self._call("psbt.serialize_failed", self._adapter.serialize, psbt)}

    def _native_parse(self, payload: Payload) -> Output:
        psbt = self._call("psbt.native_parse_failed", self._adapter.parse, payload["psbt"])
        # The parser has accepted, so an error from here on must not read as its refusal.
        shape = self._call(ADAPTER_FAULT, self._adapter.shape, psbt)
        return {
            "nativeParser": self._adapter.name,
            "psbtVersion": shape.psbt_version,
            "inputs": shape.inputs,
            "outputs": shape.outputs,
        }

    def _sign(self, payload: Payload) -> Output:
        psbt, grant = self._parse_granted(payload)
        request = SignRequest(grant, payload.get("sighashType"))
        return self._serialize(self._call("signing.failed", self._adapter.sign, psbt, request))

    def _combine(self, payload: Payload) -> Output:
        first, *rest = map(self._parse, payload["psbts"])
        return self._serialize(self._call("combine.failed", self._adapter.combine, first, rest))

    def _finalize(self, payload: Payload) -> Output:
        psbt, _ = self._parse_granted(payload)
        return self._serialize(self._call("finalize.failed", self._adapter.finalize, psbt))

    def _finalize_inputs(self, payload: Payload) -> Output:
        psbt, _ = self._parse_granted(payload)
        call, indexes = self._adapter.finalize_inputs, payload["inputIndexes"]
        return self._serialize(self._call("finalize.failed", call, psbt, indexes))

    def _extract(self, payload: Payload) -> Output:
        psbt = self._parse(payload["psbt"])
        return {"transaction": self._call("extract.failed", self._adapter.extract, psbt).hex()}

    def _convert(self, payload: Payload) -> Output:
        target = payload["targetVersion"]
        if _CONVERSION_FEATURES[target] not in self._adapter.features:
            raise _unsupported(_CONVERSION_FEATURES[target])
        psbt = self._parse(payload["psbt"])
        return self._serialize(self._call("conversion.failed", self._adapter.convert, psbt, target))

    def _construct(self, payload: Payload) -> Output:
        adapter, action = self._adapter, payload["action"]
        if action == "create":
            psbt = self._call("construct.failed", adapter.create, payload)
        elif action in adapter.edits:
            psbt = self._parse(payload["psbt"])
            psbt = self._call("construct.failed", adapter.edits[action], psbt, payload)
        else:
            raise _unsupported(f"the action {action!r}")
        output = self._serialize(psbt)
        if adapter.locktime:
            try:
                output["locktime"] = self._call("construct.failed", adapter.locktime, psbt)
            except Refusal as refusal:
                # The library has made the edit, so finding no locktime must not read as a refusal.
                if refusal.status != "rejected":
                    raise
        return output
