"""The request loop and the envelope."""

import json
import os
import traceback
from importlib import metadata
from typing import NoReturn

from .channel import MAX_LINE_BYTES, read_lines, write_line
from .commitment import digest
from .declaration import Adapter, Psbt
from .errors import ADAPTER_FAULT, Refusal, describe_error
from .grants import load_grants
from .operations import Operations, Output
from .payloads import SAFE_ID, Field, Payload, check_fields

_PROTOCOL = "psbt-lab.adapter/0.2"
_UNREADABLE_ID = "invalid-1"
_REQUEST_FIELDS = {
    "protocol": Field(repr(_PROTOCOL), lambda value: value == _PROTOCOL),
    "id": SAFE_ID,
    "operation": Field("a string", lambda value: type(value) is str),
    "payload": Field("an object", lambda value: type(value) is dict),
}


def _implementation(adapter: Adapter[Psbt]) -> Output:
    version = metadata.version(adapter.package)
    return {
        "name": adapter.name,
        "version": version,
        "sourceRevision": f"{adapter.name}-{version}",
        "artifactDigest": os.environ.get("PSBT_FARM_BUNDLE_DIGEST")
        or digest(f"{adapter.name}@{version}".encode()),
    }


def _too_large(what: str) -> Refusal:
    return Refusal("protocol.line_too_large", f"the {what} is over {MAX_LINE_BYTES} bytes")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _decode(line: bytes | None) -> Payload:
    if line is None:
        raise _too_large("request")
    try:
        request = json.loads(line.decode(), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise Refusal("protocol.invalid_json", describe_error(error)) from error
    if not isinstance(request, dict):
        raise Refusal("protocol.invalid_request", "the request must be an object")
    return request


def _encode(request_id: str, implementation: Output, outcome: Output) -> bytes:
    response = {"protocol": _PROTOCOL, "id": request_id, "implementation": implementation}
    line = json.dumps(response | outcome, separators=(",", ":")).encode()
    if len(line) > MAX_LINE_BYTES:
        raise _too_large("response")
    return line


def _answer(line: bytes | None, operations: Operations[Psbt], implementation: Output) -> bytes:
    request_id = _UNREADABLE_ID
    try:
        request = _decode(line)
        if SAFE_ID.accepts(request.get("id")):
            request_id = request["id"]
        check_fields(request, _REQUEST_FIELDS, "protocol.invalid_request")
        output = operations.run(request["operation"], request["payload"])
        return _encode(request_id, implementation, {"status": "ok", "output": output})
    except Exception as error:
        refusal = (
            error if isinstance(error, Refusal) else Refusal(ADAPTER_FAULT, describe_error(error))
        )
        if refusal.status == "crashed":
            traceback.print_exc()
        details = {"class": refusal.error_class, "message": refusal.message}
        return _encode(request_id, implementation, {"status": refusal.status, "error": details})


def serve(adapter: Adapter[Psbt]) -> None:
    """Answer requests until stdin ends."""
    operations = Operations(adapter, load_grants())
    implementation = _implementation(adapter)
    for line in read_lines():
        write_line(_answer(line, operations, implementation))
