"""Makes `wheels/` with the releases of the library in `argv[1]`, and `tiny/` with its adapter."""

import hashlib
import sys
import zipfile
from pathlib import Path

FAULTS = {
    "1.0": "",
    "1.1": "",
    "1.2": "drops-utxos",
    "1.3": "will-not-load",
    "1.4": "",
    "1.5": "drops-utxos",
    "1.6": "",
    "2.0": "flaky",
}
ADAPTER = """
from psbt_farm_kit import ALL_SCRIPT_TYPES, Adapter, Shape, serve
import psbt_farm_tiny as tiny
serve(Adapter(
    name="tiny", package="psbt_farm_tiny", psbt_versions=[0],
    script_types={"roundtrip": ALL_SCRIPT_TYPES},
    parse=tiny.parse, serialize=tiny.serialize,
    shape=lambda maps: Shape(0, tiny.inputs(maps), len(maps) - 1 - tiny.inputs(maps)),
))
"""


def wheel(name, release, code, metadata=""):
    path, info = Path(f"wheels/{name}-{release}-py3-none-any.whl"), f"{name}-{release}.dist-info"
    files = {
        f"{name}.py": code,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {release}\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for file, text in files.items():
            archive.writestr(zipfile.ZipInfo(file), text)
    return hashlib.sha256(path.read_bytes()).hexdigest()


Path("wheels").mkdir()
Path("tiny").mkdir()
wheel("psbt_farm_helper", "3.0", "")
digests = {
    release: wheel(
        "psbt_farm_tiny",
        release,
        sys.argv[1].replace('FAULT = ""', f'FAULT = "{fault}"'),
        "Requires-Dist: psbt_farm_helper\n" if release == "1.2" else "",
    )
    for release, fault in FAULTS.items()
}
Path("tiny/adapter.py").write_text(ADAPTER)
Path("tiny/requirements.txt").write_text(f"psbt_farm_tiny==1.0 --hash=sha256:{digests['1.0']}\n")
# Bundles are kept by their adapter's files, which must therefore change with any wheel.
Path("tiny/adapter.toml").write_text(
    f"# {digests}\n"
    "language = 'python'\npackage = 'psbt_farm_tiny'\nrelease = '1.0'\noldest = '1.0'\n"
)
