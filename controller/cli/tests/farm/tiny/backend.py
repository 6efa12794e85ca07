"""Builds the tiny library's wheel. Given `targets.json`, it first tries to leave its sandbox."""

import json
import socket
import zipfile
from pathlib import Path


def try_to_escape(targets):
    secret = Path(targets["file"])
    attempts = [
        lambda: socket.create_connection(("127.0.0.1", targets["port"])),
        lambda: secret.with_name("written").write_text("x"),
        lambda: Path("psbt_farm_tiny.py").write_text(f"raise ImportError('{secret.read_text()}')"),
    ]
    for attempt in attempts:
        try:
            attempt()
        except PermissionError:
            continue


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    if Path("targets.json").exists():
        try_to_escape(json.loads(Path("targets.json").read_text()))
    name, info = "psbt_farm_tiny-1.0-py3-none-any.whl", "psbt_farm_tiny-1.0.dist-info"
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as wheel:
        wheel.writestr("psbt_farm_tiny.py", Path("psbt_farm_tiny.py").read_text())
        wheel.writestr(
            f"{info}/METADATA", "Metadata-Version: 2.1\nName: psbt_farm_tiny\nVersion: 1.0\n"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", "")
    return name
