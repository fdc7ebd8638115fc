"""Prints the first package in a folder that this interpreter cannot load, if there is one."""

import importlib
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path


def unfit(folder: Path) -> str:
    for module in folder.rglob("*.cpython-*.so"):
        if not module.name.endswith(EXTENSION_SUFFIXES[0]):
            return module.relative_to(folder).parts[0]
    for wheel in folder.glob("*.dist-info/WHEEL"):
        lines = wheel.read_text(encoding="utf-8").splitlines()
        names = [
            line.removeprefix("Tag:").strip()
            for line in lines
            if line.startswith("Tag:")
        ]
        if any(name.endswith("-none-any") for name in names):
            continue
        tags = importlib.import_module("pip._vendor.packaging.tags")
        if set(tags.sys_tags()).isdisjoint(
            tag for name in names for tag in tags.parse_tag(name)
        ):
            return wheel.parent.stem
    return ""


print(unfit(Path(sys.argv[1])))
