"""Finds a function's entry point, without running any code."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from .errors import LoadError, listing
from .source import Source

APP_NAMES = ("app", "application", "api")
FACTORY_NAMES = ("create_app", "make_app")
LAMBDA_NAMES = ("lambda_handler", "handler")
# These come first, so that a function keeps its meaning when it gains a name of another kind.
_DEFAULT_NAMES = ("main", "app")
_NAMES_BY_INTERFACE = {
    "": ("main", "app", "application", *FACTORY_NAMES, *LAMBDA_NAMES, "api"),
    "wsgi": (*APP_NAMES, *FACTORY_NAMES, "main"),
    "asgi": (*APP_NAMES, *FACTORY_NAMES, "main"),
    "lambda": (*LAMBDA_NAMES, "main", "app"),
    "lambda-v1": (*LAMBDA_NAMES, "main", "app"),
}
_MAIN_PACKAGE = "main/__init__.py"
_USUAL_FILES = ("index.py", "app.py", "handler.py")
# Where flask run, fastapi run, Lambda and other platforms look, in order.
_CONVENTIONAL_FILES = (
    *("wsgi.py", "asgi.py", "main.py", "app.py", "api.py"),
    *("app/main.py", "app/app.py", "app/api.py"),
    *("lambda_function.py", "application.py", "server.py", "run.py"),
)
_FILES_OF_A_PACKAGE = ("wsgi.py", "asgi.py", "main.py", "app.py", "__init__.py")
_NOT_APPLICATIONS = ("tests", "test", "docs", "examples", "scripts", "migrations")
# The folders that a project's imports may start from.
_ROOTS = ("", "src")
# Any other api is likely a blueprint or a router, which is only a part of the application.
_API = re.compile(r"(?m)^api\b.*= *(\w+\.)*(FastAPI|Flask)\(")
# What uv init leaves in main.py.
_PLACEHOLDER = re.compile(r'def main\(\):\n    print\("Hello from [\w.-]+!"\)\s*(if __name__|\Z)')


class Entry(NamedTuple):
    """A file, and the names to try in it. Paths are relative to the function's folder."""

    file: str
    source: Source
    names: tuple[str, ...]
    root: str = ""
    # The text between the parentheses of a handler such as create_app("live").
    arguments: str | None = None

    @property
    def module(self) -> str:
        path = self.file.removeprefix(f"{self.root}/")
        return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    @property
    def is_django(self) -> bool:
        manages = os.path.basename(self.file) == "manage.py" and "main" in self.names
        return manages and "execute_from_command_line" in self.source.text


def find_entry(directory: str, handler: str, interface: str, has_alternative: bool) -> Entry:
    """With an alternative, such as a Procfile, nothing but main or app is looked for."""
    names = _NAMES_BY_INTERFACE.get(interface, _DEFAULT_NAMES)
    if has_alternative and not handler and not interface:
        names = _DEFAULT_NAMES
    finder = _Finder(directory, names)
    entry = finder.named(handler) if handler else finder.default()
    if not handler and not (entry and finder.is_convincing(entry)):
        entry = None if has_alternative else finder.project() or entry
    if entry:
        return entry
    if handler:
        problem = f"the handler {handler!r} names no Python file in the function's source"
    elif finder.files:
        problem = "the function's source has several Python files and no obvious entry point"
    else:
        problem = "the function's source has no Python file at its top level"
    others = [f + "/" * os.path.isdir(os.path.join(directory, f)) for f in os.listdir(directory)]
    raise LoadError(
        "HandlerNotFound",
        f"{problem}; set the handler to MODULE.FUNCTION, such as hello.main for hello.py",
        f"The source holds: {listing(finder.files + sorted(set(others) - set(finder.files)))}",
    )


class _Finder:
    def __init__(self, directory: str, names: tuple[str, ...]) -> None:
        self._directory = directory
        self._names = names
        self._listing = _name_lone_file(directory, os.listdir(directory))
        self.files = sorted(f for f in self._listing if f.lower().endswith(".py") and f[0] != ".")

    def default(self) -> Entry | None:
        if "main" in self._listing and self._file_of("main") == _MAIN_PACKAGE:
            return self._entry(_MAIN_PACKAGE)
        return self._obvious(self._names)

    def is_convincing(self, entry: Entry) -> bool:
        """A project's only top-level file may be its setup.py or config.py."""
        if entry.is_django or entry.file in ("setup.py", "conftest.py"):
            return False
        source = entry.source
        names = ("app",) if _PLACEHOLDER.match(source.text) else _DEFAULT_NAMES
        if source.defines(*names) or source.defines_function(*{*self._names} & {*LAMBDA_NAMES}):
            return True
        # A factory has a variable app too, and a wsgi.py beside it knows its arguments.
        return source.may_bind(*names) and not source.defines(*FACTORY_NAMES)

    def named(self, handler: str) -> Entry | None:
        target, call, arguments = handler.partition("(")
        entry = self._named(target.strip().removeprefix("./").replace(":", "."))
        if entry and call:
            return entry._replace(arguments=arguments.removesuffix(")"))
        return entry

    def project(self) -> Entry | None:
        """Looks where frameworks' own tools do, and then for the only application that there is."""
        names = [name for name in self._names if name not in ("main", "handler")]
        if names[0] == "app":  # The interface may be an application's.
            if entry := self._django("manage.py") or self._django("src/manage.py"):
                return entry
            if entry := self._configured():
                return entry._replace(names=tuple(names)) if entry.names[1:] else entry
        for root in _ROOTS:
            if entry := self._first(root, "", _CONVENTIONAL_FILES, names):
                return entry
        names = [name for name in names if name != "api"]  # Only in the conventional files.
        found = [
            entry
            for root in _ROOTS
            for folder in self._folders(root)
            if (entry := self._in_folder(root, folder, names))
        ]
        found = found or [e for e in map(self._entry, self.files) if _makes_application(e, names)]
        if len(found) > 1:
            files = listing([entry.file for entry in found])
            summary = (
                f"the function's source has several applications; set the handler to one of {files}"
            )
            raise LoadError("HandlerNotFound", summary)
        return found[0] if found else None

    def _named(self, handler: str) -> Entry | None:
        module, _, name = handler.rpartition(".")
        main = None if module else self._file_of("main")
        if main and (entry := self._entry(main, (name,))).source.defines_function(name):
            return entry  # What a bare word means to Fission.
        for root in _ROOTS:
            default = self._obvious((name,)) if root and not module else None
            if default and default.source.defines(name):
                return default
            if file := self._file_of(handler, root):
                entry = self._entry(file, root=root)
                own = entry.module.rpartition(".")[2]
                names = (*self._names[:2], own, *self._names[2:])
                return self._django(file) or entry._replace(names=tuple(dict.fromkeys(names)))
            if module and (file := self._file_of(module, root)):
                return self._entry(file, (name,), root)
        # Fission ignores the module's name when the source is one file.
        lone = name != "py" and self._listing == self.files[:1]
        if not module or lone or (module == "main" and len(self.files) == 1):
            return self._obvious((name,))
        return None

    def _obvious(self, names: tuple[str, ...]) -> Entry | None:
        files = self.files
        usual = [file for file in files if file in _USUAL_FILES]
        modules = [file for file in files if file != "__init__.py"]
        for candidates in (files, modules, [file for file in files if file == "main.py"], usual):
            if len(candidates) == 1:
                return self._entry(candidates[0], names)
        return None

    def _django(self, file: str) -> Entry | None:
        if os.path.basename(file) != "manage.py":
            return None
        entry = self._entry(file, root=os.path.dirname(file))
        return entry if entry.is_django else None

    def _configured(self) -> Entry | None:
        """Returns what the project names for flask run or fastapi run."""
        if handler := os.environ.get("FLASK_APP"):
            return self.named(handler)
        for file, pattern in (
            (".flaskenv", r"""(?m)^(?:export +)?FLASK_APP *= *(["']?)(.+?)\1(?: +#.*)? *$"""),
            ("pyproject.toml", r"""(?m)^\[tool\.fastapi\][^[]*^entrypoint *= *(["'])(.+?)\1"""),
        ):
            if file in self._listing and (match := re.search(pattern, self._read(file).text)):
                return self.named(match[2])
        return None

    def _in_folder(self, root: str, folder: str, names: list[str]) -> Entry | None:
        django = self._django(os.path.join(root, folder, "manage.py"))
        return django or self._first(root, folder, _FILES_OF_A_PACKAGE, names)

    def _first(
        self, root: str, folder: str, files: tuple[str, ...], names: list[str]
    ) -> Entry | None:
        if root and os.path.exists(os.path.join(self._directory, root, "__init__.py")):
            root, folder = "", os.path.join(root, folder)
        for file in files:
            entry = self._entry(os.path.join(root, folder, file), root=root)
            # These two often only import the application. Elsewhere, that is how views reach it.
            imports = not folder and file in ("wsgi.py", "asgi.py")
            wanted = [name for name in names if name != "api" or _API.search(entry.source.text)]
            if (entry.source.may_bind if imports else entry.source.defines)(*wanted):
                return entry._replace(names=tuple(names))
        return None

    def _folders(self, root: str) -> list[str]:
        path = os.path.join(self._directory, root)
        names = sorted(os.listdir(path)) if os.path.isdir(path) else []
        return [name for name in names if "." not in name and name not in _NOT_APPLICATIONS]

    def _file_of(self, module: str, root: str = "") -> str | None:
        stem = module.removesuffix(".py")
        path = stem.replace(".", "/")
        for file in (f"{path}/__init__.py", f"{path}.py", f"{stem}.py"):
            inside = not os.path.isabs(file) and ".." not in file.split("/")
            if inside and os.path.isfile(os.path.join(self._directory, root, file)):
                return os.path.join(root, file)
        return None

    def _entry(self, file: str, names: tuple[str, ...] = (), root: str = "") -> Entry:
        return Entry(file, self._read(file), names or self._names, root)

    def _read(self, file: str) -> Source:
        return Source(os.path.join(self._directory, file))


def _makes_application(entry: Entry, names: list[str]) -> bool:
    """A script that only calls the factory may go on to empty the database."""
    constructs = re.search(r"(?m)^(app|application) *= *(\w+\.)*[A-Z]\w*\(", entry.source.text)
    functions = set(names) - set(APP_NAMES)
    return bool(constructs and constructs[1] in names) or entry.source.defines(*functions)


def _name_lone_file(directory: str, names: list[str]) -> list[str]:
    """A source that is one file has no extension if the URL that it came from has none."""
    if len(names) == 1 and "." not in names[0]:
        path = os.path.join(directory, names[0])
        if os.path.isfile(path):
            os.rename(path, f"{path}.py")
            return [f"{names[0]}.py"]
    return names
