"""A package that stands for the function's folder.

It holds the modules whose own names are taken, and those whose relative imports need a package.
Workers that multiprocessing spawns run this file, so it imports nothing else of the loader's.
"""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

NAME = "_simmer_function"
_VARIABLE = "SIMMER_FUNCTION_PACKAGE"


def install(folder: str, run_init: bool, shadows: list[str]) -> None:
    """The function's own code gets its own modules for the standard names in shadows."""
    os.environ[_VARIABLE] = json.dumps([folder, run_init, shadows])
    # A spawned worker runs the file of __main__ before it unpickles its work.
    vars(sys.modules["__main__"]).update(__spec__=None, __file__=__file__)
    if shadows:
        _prefer_own(folder, shadows)
    spec = importlib.machinery.ModuleSpec(NAME, None, is_package=True)
    spec.submodule_search_locations = [folder]
    if run_init and os.path.isfile(init := os.path.join(folder, "__init__.py")):
        spec = importlib.util.spec_from_file_location(NAME, init) or spec
    package = sys.modules[NAME] = importlib.util.module_from_spec(spec)
    if spec.origin and spec.loader:
        spec.loader.exec_module(package)


def _prefer_own(folder: str, shadows: list[str]) -> None:
    """Libraries and the loader go on getting the standard library's."""
    standard_import = builtins.__import__
    inside = folder + os.sep

    def means_own(name: str, importer: str) -> bool:
        top, dot, _ = name.partition(".")
        if top not in shadows or not importer.startswith(inside):
            return False
        is_file = os.path.isfile(file := f"{inside}{top}.py")
        installed = importer.startswith(f"{inside}.")
        return not installed and importer != file and not (dot and is_file)

    def own_import(
        name: str,
        globals: Mapping[str, Any] | None = None,  # noqa: A002 - as __import__ names it.
        locals: Mapping[str, Any] | None = None,  # noqa: A002
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level or not globals or not means_own(name, globals.get("__file__") or ""):
            return standard_import(name, globals, locals, fromlist, level)
        return standard_import(name, {"__package__": NAME}, None, fromlist, 1)

    builtins.__import__ = own_import


if __name__ == "__mp_main__":
    install(*json.loads(os.environ[_VARIABLE]))
