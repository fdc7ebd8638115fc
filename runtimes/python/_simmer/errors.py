"""The ways in which a load or a call goes wrong."""

from __future__ import annotations

import os
import sys
import traceback

from .log import describe

_MAX_DETAIL_BYTES = 4096
_MAX_LISTED = 20


class RequestError(ValueError):
    """The request is at fault. Unless the function catches it, the caller gets the message."""

    def __init__(self, message: str, status: int = 400, reason: str = "BadRequest") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason


class CallerGoneError(ConnectionError):
    """The router closed the connection in the middle of a call."""


class LoadError(Exception):
    """The function cannot be loaded.

    Anonymous callers see the summary, so source and exception text go in the detail.
    """

    def __init__(self, reason: str, summary: str, detail: str = "") -> None:
        super().__init__(summary)
        self.reason = reason
        self.summary = summary
        # A traceback ends with its most useful lines.
        tail = detail.encode(errors="backslashreplace")[-_MAX_DETAIL_BYTES:]
        self.detail = tail.decode(errors="ignore")


def explain(error: BaseException, directory: str, when: str = "it was imported") -> LoadError:
    """Turns whatever loading the code in directory raised into a cause and a remedy."""
    if isinstance(error, LoadError):
        return error
    prefix = directory + os.sep
    detail = describe(error).replace(prefix, "")
    place = _place(error, prefix)

    # For a file in UTF-16, older Pythons raise ValueError.
    if isinstance(error, SyntaxError) or "source code string cannot contain null" in detail:
        message = str(getattr(error, "msg", error))
        python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
        remedy = "correct it and update the function"
        if "call to 'print'" in message:
            remedy = "print is a function in Python 3, so write print(...)"
        elif any(word in message for word in ("unicode error", "encoding", "null bytes")):
            remedy = "save the file as UTF-8"
        return LoadError("SyntaxError", f"{place} is not valid {python}; {remedy}", detail)
    if isinstance(error, ModuleNotFoundError) and error.name:
        summary = (
            f"{place} imports the module {error.name!r}, which neither the pool's image nor "
            "the function has; list it in requirements.txt, or install it in the image"
        )
        return LoadError("ModuleNotFound", summary, detail)
    if isinstance(error, SystemExit):
        summary = (
            f"{place} exits while it is imported; move script code under if __name__ == '__main__'"
        )
        return LoadError("LoadFailed", summary, detail)
    summary = (
        f"{place} raised {type(error).__name__} while {when}; "
        "the function's status has the traceback"
    )
    return LoadError("LoadFailed", summary, detail)


def listing(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return (", ".join(names[:_MAX_LISTED]) or "nothing") + more


def _place(error: BaseException, prefix: str) -> str:
    """Returns the innermost file:line of the error that lies in the function's own code."""
    places = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1))
    # A line of the function's own says more than one of a package that its build installed.
    places.sort(key=lambda place: not place[0].startswith(f"{prefix}."))
    for filename, line in reversed(places):
        if filename.startswith(prefix):
            return f"{filename[len(prefix) :]}:{line}"
    return "the function"
