"""Copies the wheel of wallycore from the folder `argv[1]`, as it is or as a faulty `argv[2]`."""

import shutil
import sys
import zipfile
from pathlib import Path

FAULT = b"""
_psbt_to_base64 = psbt_to_base64
def psbt_to_base64(psbt, flags):
    return _psbt_to_base64(psbt, flags)[:-8]
"""

[original], release = Path(sys.argv[1]).glob("wallycore-*.whl"), sys.argv[2]
pinned = original.name.split("-")[1]
if release == "pinned":
    shutil.copy(original, ".")
    sys.exit()
with (
    zipfile.ZipFile(original) as old,
    zipfile.ZipFile(original.name.replace(pinned, release), "w") as new,
):
    for name in old.namelist():
        data = old.read(name)
        if name.endswith("/METADATA"):
            data = data.replace(f"Version: {pinned}".encode(), f"Version: {release}".encode())
        if name == "wallycore/__init__.py":
            data += FAULT
        new.writestr(name.replace(pinned, release), data)
