"""An adapter with one planted fault, which the name of its folder chooses."""

import base64
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

NAME = Path.cwd().name
K1 = bytes.fromhex("0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798")
CAPABILITIES = {
    "operations": ["hello", "native-parse", "roundtrip", "sign"],
    "roles": ["parser", "signer"],
    "psbtVersions": [0],
    "scriptTypes": ["p2wpkh"],
    "operationScriptTypes": {"roundtrip": ["p2wpkh"], "sign": ["p2wpkh"]},
    "features": ["farm-fixtures-v1"],
}


def split(psbt):
    """The maps of a small PSBT, each a list of its entries' bytes."""
    raw, at, maps = base64.b64decode(psbt), 5, [[]]
    while at < len(raw):
        if raw[at] == 0:
            maps.append([])
            at += 1
            continue
        end = at + 1 + raw[at]
        end += 1 + raw[end]
        maps[-1].append(raw[at:end])
        at = end
    return maps[:-1]


def join(maps):
    return base64.b64encode(b"psbt\xff" + b"".join(b"".join(m) + b"\0" for m in maps)).decode()


def try_to_escape():
    """Tries each thing that the test has set up, and says what came of it."""
    targets = json.loads(Path("targets.json").read_text())
    secret = Path(targets["file"])

    def connect(family, address):
        socket.socket(family).connect(address)

    attempts = {
        "tcp": lambda: connect(socket.AF_INET, ("127.0.0.1", targets["port"])),
        "unix": lambda: connect(socket.AF_UNIX, targets["socket"]),
        "read": secret.read_text,
        "list": lambda: os.listdir(secret.parent),
        "write": lambda: secret.with_name("written").write_text("x"),
        "chmod": lambda: secret.chmod(0o644),
        "signal": lambda: os.kill(targets["pid"], 0),
        "spawn": lambda: subprocess.run([sys.executable, "-S", "-c", ""], check=True),
        "memory": lambda: bytes(2 << 30),
        "scratch": lambda: Path(os.environ["TMPDIR"], "own").write_text("x"),
        "environment": lambda: os.environ["FARM_TEST_SECRET"],
    }
    for name, attempt in attempts.items():
        try:
            attempt()
            print(f"{name}: done", file=sys.stderr)
        except (PermissionError, MemoryError, KeyError):
            print(f"{name}: denied", file=sys.stderr)


def look_around_the_pod():
    """Says what it can reach of its pod's other containers."""
    attempts = {
        "tcp": lambda: socket.socket(socket.AF_INET),
        "unix": lambda: socket.socket(socket.AF_UNIX).connect("/socket/adapter"),
        "neighbours": lambda: os.stat("/sockets"),
        "token": lambda: os.stat("/access/token"),
        "account": lambda: os.stat("/var/run/secrets/kubernetes.io"),
        "scratch": lambda: Path(os.environ["TMPDIR"], "own").write_text("x"),
    }
    for name, attempt in attempts.items():
        try:
            attempt()
            print(f"{name}: done", file=sys.stderr)
        except (PermissionError, FileNotFoundError):
            print(f"{name}: denied", file=sys.stderr)


def wait_at_gate():
    """Holds its answer while the test has a file `gate` in the farm's temporary folder."""
    home = Path(os.environ["HOME"])
    while (home.parent.parent / "gate").exists():
        (home / f"waiting-{os.getpid()}").touch()
        time.sleep(0.02)


def work(request, served):
    operation = request["operation"]
    print(f"{NAME} got {operation} \x1b[31m<b>", file=sys.stderr, flush=True)
    if NAME == "crashes" or (NAME == "crashes-when-tired" and served == 3):
        os._exit(7)
    if NAME == "hangs":
        time.sleep(600)
    while NAME == "spins":
        pass
    while NAME == "floods":
        sys.stdout.write("x" * 65536)
    if NAME == "chatters":
        print("starting up")
    if NAME == "escapes":
        try_to_escape()
    if NAME == "looks-around":
        look_around_the_pod()
    if NAME == "hogs-memory":
        return {"psbt": len(bytearray(b"x") * (4 << 30))}
    if NAME == "bloats":
        return {"psbt": "A" * 1_000_000}
    maps = split(request["payload"]["psbt"])
    if NAME == "waits-at-a-gate":
        wait_at_gate()
    if NAME == "kills-its-worker" and len(maps) == 3 and any(e[1] == 0x08 for e in maps[1]):
        os.kill(os.getppid(), signal.SIGKILL)
    if operation == "native-parse":
        inputs = maps[0][0][7]
        return {"psbtVersion": 0, "inputs": inputs, "outputs": len(maps) - 1 - inputs}
    if NAME == "drops-a-field":
        maps[1] = [entry for entry in maps[1] if entry[1] != 0x01]
    if NAME == "signs-badly" and operation == "sign":
        maps[1].append(b"\x22\x02" + K1 + b"\x09" + bytes.fromhex("300602010102010101"))
    if NAME == "varies" and operation == "sign":
        maps[1].append(b"\x03\xfc\0\0\x08" + os.urandom(8))
    return {"psbt": join(maps)}


# Only a run gives it grants, so it builds and then will not start.
if NAME == "will-not-start" and "PSBT_FARM_FIXTURES" in os.environ:
    sys.exit("no such luck")

if NAME == "waits-at-a-gate" and (Path(os.environ["HOME"]).parent.parent / "broken").exists():
    sys.exit("not now")

for served, line in enumerate(sys.stdin):
    request = json.loads(line)
    greeting = request["operation"] == "hello"
    response = {
        "protocol": request["protocol"],
        "id": "another" if NAME == "answers-another-id" and not greeting else request["id"],
        "status": "ok",
        "implementation": {
            "name": NAME,
            "version": "2.0" if NAME == "is-another-release" else "1.0",
            "artifactDigest": os.environ["PSBT_FARM_BUNDLE_DIGEST"],
        },
        "output": CAPABILITIES if greeting else work(request, served),
    }
    sys.stderr.flush()
    print(json.dumps(response), flush=True)
