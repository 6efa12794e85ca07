"""An adapter that quotes every PSBT. As `kit-fails`, its kit is at fault, and not its library."""

import base64
import json
import os
import sys
from pathlib import Path

NAME = Path.cwd().name
CAPABILITIES = {
    "operations": ["hello", "native-parse", "roundtrip"],
    "roles": ["parser"],
    "psbtVersions": [0],
    "scriptTypes": [],
}

for line in sys.stdin:
    request = json.loads(line)
    response = {
        "protocol": request["protocol"],
        "id": request["id"],
        "implementation": {
            "name": NAME,
            "version": "1.0",
            "artifactDigest": os.environ["PSBT_FARM_BUNDLE_DIGEST"],
        },
    }
    if request["operation"] == "hello":
        response.update(status="ok", output=CAPABILITIES)
    else:
        text = request["payload"]["psbt"]
        raw = base64.b64decode(text)
        print("on stderr:", text, file=sys.stderr, flush=True)
        grants = json.loads(Path(os.environ["PSBT_FARM_FIXTURES"]).read_text())["fixtures"]
        quotes = f"{text[:200]} and {text[31:95]} and {raw[10:90].hex()} and {raw[:90]!r}"
        message = f"{len(grants)} grants; ``` <b>no</b>\n# {quotes}"
        kind = "protocol.invalid_payload" if NAME == "kit-fails" else "psbt.native_parse_failed"
        response.update(status="rejected", error={"class": kind, "message": message})
    print(json.dumps(response), flush=True)
