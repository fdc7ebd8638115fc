"""Packs what this Python has installed as wheels, in the layout of a package index.

Usage: wheels.py FOLDER
"""

import importlib.metadata
import re
import sys
import zipfile
from pathlib import Path

# An installer writes these, and they are no part of a wheel.
INSTALLERS_FILES = {"INSTALLER", "REQUESTED", "RECORD", "direct_url.json"}


def pack(package: importlib.metadata.Distribution, index: Path) -> None:
    name = re.sub(r"[-_.]+", "-", package.name).lower()
    tag = re.findall(r"^Tag: (\S+)", package.read_text("WHEEL") or "", re.MULTILINE)[-1]
    files = [
        file
        for file in package.files or ()
        if file.parts[0] != ".."
        and file.suffix != ".pyc"
        and file.name not in INSTALLERS_FILES
    ]
    record = next(file for file in files if file.name == "WHEEL").with_name("RECORD")
    path = index / name / f"{name.replace('-', '_')}-{package.version}-{tag}.whl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(
        path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
    ) as wheel:
        for file in files:
            wheel.write(file.locate(), file)
        wheel.writestr(
            str(record), "".join(f'"{file}",,\n' for file in [*files, record])
        )


for installed in importlib.metadata.distributions():
    pack(installed, Path(sys.argv[1]))
