"""The loader's lines in the pod's log."""

from __future__ import annotations

import os
import traceback
from contextlib import suppress

from .output import write_error

_LOADER_DIR = os.path.dirname(__file__)


def log(message: str, request_id: str = "") -> None:
    with suppress(OSError):
        write_error(request_id, f"simmer: {message}\n".encode(errors="backslashreplace"))


def describe(error: BaseException) -> str:
    """Returns the traceback without the frames of the loader, Flask and the import system."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not frame.filename.startswith((_LOADER_DIR, "<frozen "))
        and not frame.filename.endswith(("importlib/__init__.py", "/flask/app.py"))
    ]
    return "".join(report.format()).rstrip()
