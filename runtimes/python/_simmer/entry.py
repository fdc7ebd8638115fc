"""Finds a function's entry point and imports it."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import re
import site
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from .errors import LoadError
from .log import log

_DEFAULT_NAMES = ("main", "app")
_MAIN_PACKAGE = "main/__init__.py"
_USUAL_FILES = ("index.py", "app.py", "handler.py")
# The package under which a module is imported when its own name is taken.
_ALIAS = "_simmer_function"
_MAX_LISTED = 20
# Where a build installs requirements.txt.
_BUILT_PACKAGES = ".python_packages"


class Entry(NamedTuple):
    """A file, relative to the function's folder, and the names to try in it."""

    file: str
    names: tuple[str, ...]


def add_to_path(directory: str, python_path: str) -> None:
    """Puts the function's modules after the standard library and before the image's packages.

    Any earlier, and a function's json.py or queue.py would break the loader and Flask.
    python_path is the function's own PYTHONPATH, which came too late for the interpreter.
    """
    packages = (i for i, p in enumerate(sys.path) if p.endswith(("site-packages", "dist-packages")))
    at = next(packages, len(sys.path))
    known = len(sys.path)
    if os.path.isdir(built := os.path.join(directory, _BUILT_PACKAGES)):
        site.addsitedir(built)  # It appends the folder, and those that its .pth files name.
    named = [os.path.abspath(folder) for folder in python_path.split(os.pathsep) if folder]
    sys.path[at:] = [directory, *named, *sys.path[known:], *sys.path[at:known]]


def find_entry(directory: str, handler: str) -> Entry:
    """Works out, without running any code, what handler refers to."""
    _name_lone_file(directory)
    files = sorted(f for f in os.listdir(directory) if f.lower().endswith(".py") and f[0] != ".")
    if not handler and _file_of(directory, "main") == _MAIN_PACKAGE:
        return Entry(_MAIN_PACKAGE, _DEFAULT_NAMES)
    entry = _named(directory, handler, files) if handler else _obvious(files, _DEFAULT_NAMES)
    if entry:
        return entry
    if handler:
        problem = f"the handler {handler!r} names no Python file in the function's source"
    elif files:
        problem = "the function's source has several Python files and no obvious entry point"
    else:
        problem = "the function's source has no Python file at its top level"
    found = [f + "/" * os.path.isdir(os.path.join(directory, f)) for f in os.listdir(directory)]
    raise LoadError(
        "HandlerNotFound",
        f"{problem}; set the handler to MODULE.FUNCTION, such as hello.main for hello.py",
        f"The source holds: {_listing(files + sorted(set(found) - set(files)))}",
    )


def import_entry(directory: str, entry: Entry) -> tuple[str, Callable[..., Any]]:
    """Imports the entry's file, and returns the first of its names that can be called."""
    _warn_of_hidden_modules(directory, entry)
    module = _import(directory, entry.file)
    for name in entry.names:
        if callable(handler := getattr(module, name, None)):
            return name, handler
    defined = [
        name
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
    ]
    wanted = " or ".join(repr(name) for name in entry.names)
    raise LoadError(
        "HandlerNotFound",
        f"{entry.file} has no function named {wanted}; "
        f"define it, or set the handler to {_module_name(entry.file)}.FUNCTION",
        f"{entry.file} defines: {_listing(defined)}",
    )


def _name_lone_file(directory: str) -> None:
    """A source that is one file has no extension if the URL that it came from has none."""
    names = os.listdir(directory)
    if len(names) == 1 and "." not in names[0]:
        path = os.path.join(directory, names[0])
        if os.path.isfile(path):
            os.rename(path, f"{path}.py")


def _obvious(files: list[str], names: tuple[str, ...]) -> Entry | None:
    usual = [file for file in files if file in _USUAL_FILES]
    modules = [file for file in files if file != "__init__.py"]
    for candidates in (files, modules, [file for file in files if file == "main.py"], usual):
        if len(candidates) == 1:
            return Entry(candidates[0], names)
    return None


def _named(directory: str, handler: str, files: list[str]) -> Entry | None:
    handler = handler.removeprefix("./").replace(":", ".")
    module, _, name = handler.rpartition(".")
    main = _file_of(directory, "main")
    if not module and main and _defines(os.path.join(directory, main), name):
        return Entry(main, (name,))  # What a bare word means to Fission.
    if file := _file_of(directory, handler):
        last = _module_name(file).rpartition(".")[2]
        return Entry(file, tuple(dict.fromkeys((*_DEFAULT_NAMES, last))))
    if module and (file := _file_of(directory, module)):
        return Entry(file, (name,))
    # Fission ignores the module's name when the source is one file.
    lone = name != "py" and os.listdir(directory) == files[:1]
    if not module or lone or (module == "main" and len(files) == 1):
        return _obvious(files, (name,))
    return None


def _file_of(directory: str, module: str) -> str | None:
    stem = module.removesuffix(".py")
    path = stem.replace(".", "/")
    for file in (f"{path}/__init__.py", f"{path}.py", f"{stem}.py"):
        inside = not os.path.isabs(file) and ".." not in file.split("/")
        if inside and os.path.isfile(os.path.join(directory, file)):
            return file
    return None


def _defines(path: str, name: str) -> bool:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return bool(re.search(rf"^(async +)?def +{re.escape(name)}\b", file.read(), re.MULTILINE))


def _module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _import(directory: str, file: str) -> ModuleType:
    name = _module_name(file)
    if "." in file.removesuffix(".py"):  # No import statement can spell hello.v2.py or HELLO.PY.
        name = name.replace(".", "_")
        loader = importlib.machinery.SourceFileLoader(name, os.path.join(directory, file))
        module = _register(importlib.util.spec_from_loader(name, loader))
        loader.exec_module(module)
        return module
    if _is_taken(directory, name.partition(".")[0]):
        package = importlib.machinery.ModuleSpec(_ALIAS, None, is_package=True)
        package.submodule_search_locations = [directory]
        _register(package)
        name = f"{_ALIAS}.{name}"
    return importlib.import_module(name)


def _register(spec: importlib.machinery.ModuleSpec | None) -> ModuleType:
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return module


def _is_taken(directory: str, name: str) -> bool:
    """Reports whether importing name would find something other than the function's own."""
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec is None:
        return True
    places = spec.submodule_search_locations or [spec.origin or ""]
    return not any(place.startswith(directory + os.sep) for place in places)


def _warn_of_hidden_modules(directory: str, entry: Entry) -> None:
    standard = getattr(sys, "stdlib_module_names", sys.modules)  # New in Python 3.10.
    for file in os.listdir(directory):
        name = file.removesuffix(".py")
        if file != name and file != entry.file and name in standard:
            log(f"'import {name}' gives Python's own module; rename {file} to import it")


def _listing(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return (", ".join(names[:_MAX_LISTED]) or "nothing") + more
