"""Calls main(ws, clients) through the image's simple-websocket."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from simple_websocket import ConnectionClosed, Server
from wsproto.utilities import LocalProtocolError, RemoteProtocolError

from .errors import RequestError
from .plain_host import View
from .request import Environ

_NORMAL_CLOSURE = 1000
_INTERNAL_ERROR = 1011
_CLOSING_SECONDS = 1.0


class SocketClosedError(ConnectionClosed, EOFError):  # type: ignore[misc]
    """Functions catch one or the other, by the library that they were written for."""


class WebSocket(Server):  # type: ignore[misc]
    """Behaves as the gevent sockets that Fission's functions were written for."""

    def __init__(self, environ: Environ) -> None:
        self.path = environ.get("PATH_INFO")
        self.origin = environ.get("HTTP_ORIGIN")
        self._told_of_end = False
        super().__init__(environ)

    @property
    def closed(self) -> bool:
        return not self.connected

    def receive(self, timeout: float | None = None) -> Any:
        """Returns None at the end. It then raises, to stop a loop that takes no notice."""
        try:
            return super().receive(timeout)
        except ConnectionClosed:
            if self._told_of_end:
                raise SocketClosedError(self.close_reason, self.close_message) from None
            self._told_of_end = True
            return None

    def send(self, data: Any) -> None:
        # None is the end of some socket, which a loop is passing on unawares.
        if data is None or self.closed:
            raise SocketClosedError(self.close_reason, self.close_message)
        super().send(data)

    def close(self, reason: int | None = None, message: str | None = None) -> None:
        with suppress(ConnectionClosed, LocalProtocolError, OSError):  # Closed already.
            super().close(reason, message)


def websocket_view(function: Callable[..., Any]) -> View:
    clients: list[WebSocket] = []

    def view(environ: Environ, _: object) -> str:
        if not environ["simmer.request"].wants_websocket:
            raise RequestError("this function takes only WebSocket connections")
        try:
            ws = WebSocket(environ)
        except RemoteProtocolError as error:
            raise RequestError(f"the WebSocket handshake is not valid: {error}") from None
        clients.append(ws)
        code = _INTERNAL_ERROR
        try:
            with suppress(ConnectionClosed):
                function(ws, clients)
            code = _NORMAL_CLOSURE
        finally:
            clients.remove(ws)
            ws.close(code)
            # The library's thread wakes the function before it answers the peer's close.
            ws.thread.join(_CLOSING_SECONDS)
        return ""

    return view
