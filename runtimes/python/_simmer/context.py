"""The argument of main(context)."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import IO, Any
from urllib.parse import parse_qsl

from .errors import RequestError
from .request import Environ, Request

_UNSET: Any = object()


class Headers(dict[str, str]):
    """Headers by lower-case name, which can be looked up in any case."""

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.lower())

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(name.lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


class Query(dict[str, str]):
    """The first value of each query parameter."""

    def __init__(self, encoded: str) -> None:
        self._pairs = parse_qsl(_text(encoded), keep_blank_values=True)
        for name, value in self._pairs:
            self.setdefault(name, value)

    def getlist(self, name: str) -> list[str]:
        """Returns every value of a repeated parameter."""
        return [value for key, value in self._pairs if key == name]


class Context:
    """One request, the same with Flask and without."""

    def __init__(self, environ: Environ, read_body: Callable[[], bytes]) -> None:
        request: Request = environ["simmer.request"]
        self.method = request.method
        self.path = _text(environ["PATH_INFO"])
        self.params = dict(Query(request.params))
        self.query = Query(environ["QUERY_STRING"])
        self.headers = Headers((name, _text(value)) for name, value in request.headers.items())
        self.event_type: str | None = self.headers.get(
            "ce-type", self.headers.get("x-kubernetes-event-type")
        )
        self.stream: IO[bytes] = environ["wsgi.input"]
        self._read_body = read_body
        # Not functools.cached_property: before Python 3.12 all instances share its
        # lock, so one slow upload would hold up every other call.
        self._body: bytes | None = None
        self._json = _UNSET

    @property
    def body(self) -> bytes:
        if self._body is None:
            self._body = self._read_body()
        return self._body

    @property
    def json(self) -> Any:
        """The body as JSON, whatever its Content-Type, or None if it is empty."""
        if self._json is _UNSET:
            try:
                self._json = json.loads(self.body) if self.body else None
            except (ValueError, RecursionError) as error:
                raise RequestError(f"the request's body is not valid JSON: {error}") from None
        return self._json


def _text(latin1: str) -> str:
    """Reads WSGI's bytes-as-Latin-1 as the UTF-8 that they nearly always are."""
    return latin1.encode("latin-1").decode(errors="replace")
