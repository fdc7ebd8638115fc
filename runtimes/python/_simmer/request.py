"""Reads HTTP/1.1 requests and presents them as WSGI environments."""

from __future__ import annotations

import io
import sys
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote_to_bytes

from .errors import CallerGoneError, RequestError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Environ = dict[str, Any]

MAX_HEAD_BYTES = 128 * 1024
_MAX_CHUNK_LINE_BYTES = 4096
_BUFFER_BYTES = 64 * 1024


class Body(io.RawIOBase):
    """A request's body, read from the connection only as the function asks for it."""

    def __init__(self, source: io.BufferedReader, length: int | None) -> None:
        """A length of None means chunked."""
        self._source = source
        self._more_chunks = length is None
        self._left = length or 0  # Of the body, or of the current chunk.

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        if not self._left and self._more_chunks:
            self._start_chunk()
        if not self._left or not view:
            return 0
        # Unlike readinto1, read1 never waits for more when it has something buffered.
        data = self._source.read1(min(len(view), self._left))
        if not data:
            raise CallerGoneError("the request's body ended early")
        view[: len(data)] = data
        self._left -= len(data)
        if not self._left and self._more_chunks:
            self._line()
        return len(data)

    def discard(self) -> None:
        """Skips what the function did not read, to reach the next request."""
        while self._left or self._more_chunks:
            self.readinto(bytearray(_BUFFER_BYTES))

    def _start_chunk(self) -> None:
        try:
            self._left = _natural(self._line().partition(b";")[0].decode("latin-1"), 16)
        except ValueError:
            raise CallerGoneError("the request's body is not validly chunked") from None
        if not self._left:
            self._more_chunks = False
            while self._line():  # Trailers.
                pass

    def _line(self) -> bytes:
        line = self._source.readline(_MAX_CHUNK_LINE_BYTES)
        if not line.endswith(b"\n"):
            raise CallerGoneError("the request's body ended early")
        return line.strip()


class Request:
    """A request whose head has been read. Text is Latin-1, as WSGI has it."""

    def __init__(self, head: bytes, source: io.BufferedReader) -> None:
        line, *fields = head.decode("latin-1").split("\r\n")[:-2]
        headers: dict[str, str] = {}
        for field in fields:
            name, value = field.split(":", 1)
            name, value = name.lower(), value.strip(" \t")
            if name in headers:
                value = headers[name] + ("; " if name == "cookie" else ", ") + value
            headers[name] = value
        self.head, self.source = head, source
        self.method, self.target, _ = line.split(" ")
        self.headers = headers  # By lower-case name.
        self.id = headers.get("x-fission-request-id", "")
        # These are between the router and the loader; the function must not see them.
        self.token = headers.pop("x-simmer-token", "").encode("latin-1")
        self.params = headers.pop("x-simmer-params", "")
        self.expects_continue = headers.pop("expect", "").lower() == "100-continue"

        chunked = "transfer-encoding" in headers
        self._length = None if chunked else _natural(headers.get("content-length", "0"), 10)
        self.body = Body(source, self._length)

    def environ(self, connection: Environ) -> Environ:
        """Adds the request's own variables to a copy of the connection's."""
        path, _, query = self.target.partition("?")
        environ = {
            **connection,
            "REQUEST_METHOD": self.method,
            "REQUEST_URI": self.target,
            "PATH_INFO": decode_path(path) if "%" in path else path,
            "QUERY_STRING": query,
            "wsgi.input": io.BytesIO() if self._length == 0 else io.BufferedReader(self.body),
            "simmer.request": self,
        }
        for name, value in self.headers.items():
            if variable := _variable(name):
                environ[variable] = value
        if self.headers.get("x-forwarded-proto") == "https":
            environ["wsgi.url_scheme"] = "https"
        if "x-forwarded-prefix" in self.headers:
            environ["SCRIPT_NAME"] = decode_path(clean_prefix(self.headers["x-forwarded-prefix"]))
        return environ

    @property
    def wants_websocket(self) -> bool:
        return self.headers.get("upgrade", "").lower() == "websocket"


def decode_path(path: str) -> str:
    return unquote_to_bytes(path.encode("latin-1")).decode("latin-1")


def clean_prefix(header: str) -> str:
    """A proxy in front of the router may spell its prefix loosely. With "//" it would be a host."""
    prefix = header.strip("/")
    return prefix and f"/{prefix}"


@lru_cache(maxsize=64)
def _variable(header: str) -> str | None:
    """Returns the WSGI variable for a header's lower-case name, if it gets one."""
    if "_" in header:  # X_Fission_Full_Url would pass for the router's own header.
        return None
    prefix = "" if header in ("content-type", "content-length") else "HTTP_"
    return prefix + header.upper().replace("-", "_")


def connection_environ(local: tuple[str, int], remote: tuple[str, int]) -> Environ:
    """Returns the WSGI variables that all requests on a connection share."""
    return {
        "SCRIPT_NAME": "",
        "SERVER_NAME": local[0].removeprefix("::ffff:"),
        "SERVER_PORT": str(local[1]),
        "SERVER_PROTOCOL": "HTTP/1.1",
        "REMOTE_ADDR": remote[0].removeprefix("::ffff:"),
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.errors": sys.stderr,
        "wsgi.input_terminated": True,
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
    }


def read_request(source: io.BufferedReader) -> Request | None:
    """Reads the next request's head, or returns None if the connection ends first."""
    head = _read_head(source)
    if head is None:
        return None
    try:
        return Request(head, source)
    except ValueError:
        raise RequestError("the request is not valid HTTP/1.1") from None


def _read_head(source: io.BufferedReader) -> bytes | None:
    """Reads up to and including the empty line. One read nearly always brings all of it."""
    if (end := source.peek().find(b"\r\n\r\n", 0, MAX_HEAD_BYTES)) >= 0:
        return source.read(end + 4)
    head = bytearray()
    while (line := source.readline(MAX_HEAD_BYTES - len(head))) != b"\r\n":
        head += line
        if len(head) == MAX_HEAD_BYTES:
            message = f"the request's headers exceed {MAX_HEAD_BYTES} bytes"
            raise RequestError(message, 431, "HeadersTooLarge")
        if not line:
            return None
    return bytes(head) + line


def _natural(text: str, base: int) -> int:
    if not text.isalnum():  # int() would take a sign.
        raise ValueError(text)
    return int(text, base)
