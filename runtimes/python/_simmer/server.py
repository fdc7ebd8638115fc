"""The traffic port: a thread for each of the router's connections."""

from __future__ import annotations

import hmac
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from io import BufferedReader
from typing import TYPE_CHECKING, cast

from .errors import CallerGoneError, RequestError
from .instance import Call, Instance
from .log import describe, log
from .main_thread import JobQueue
from .output import CallOutput
from .request import Environ, Request, connection_environ, read_request
from .response import FUNCTION_ERROR, Response, error_app

if TYPE_CHECKING:
    from _typeshed.wsgi import WSGIApplication

FORBIDDEN = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
_PROOF = b"HTTP/1.1 204 No Content\r\nX-Simmer-Proof: %b\r\n\r\n"
NOT_RUN = (
    b"HTTP/1.1 503 Service Unavailable\r\nX-Simmer-Not-Run: %b\r\nX-Simmer-Token: %b\r\n"
    b"Content-Length: 0\r\nConnection: close\r\n\r\n"
)

_BUFFER_BYTES = 64 * 1024
_USUAL_HEAD_BYTES = 4096
_LINGER_SECONDS = 2.0
_ACCEPT_RETRY_SECONDS = 0.1


def listen(host: str, port: int) -> socket.socket:
    """With no host it listens on every address, since a pod's may be of either family."""
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    return socket.create_server(
        (host, port), family=family, dualstack_ipv6=both, backlog=socket.SOMAXCONN
    )


class Server:
    """Serves an instance's function to routers that hold its token."""

    # One of these is set before the instance serves. adopt takes a connection and what has been
    # read from it, serves it to its end, and reports whether it still spoke HTTP by then.
    app: WSGIApplication
    adopt: Callable[[socket.socket, bytes], bool] | None = None
    # Where app is called, if not on each connection's thread.
    main_thread: JobQueue | None = None

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        # Connections that passed the challenge and have no call. Each use is one
        # atomic set operation, so there is no lock.
        self._idle: set[socket.socket] = set()

    def run(self, listener: socket.socket) -> None:
        while True:
            try:
                connection, _ = listener.accept()
                threading.Thread(target=self.serve, args=(connection,), daemon=True).start()
            except (OSError, RuntimeError) as error:  # Out of descriptors, or of threads.
                log(f"cannot accept a connection: {error}")
                time.sleep(_ACCEPT_RETRY_SECONDS)

    def serve(self, connection: socket.socket) -> None:
        """Answers requests until the connection ends."""
        with suppress(OSError), connection, connection.makefile("rb", _BUFFER_BYTES) as file:
            source = cast(BufferedReader, file)
            connection.settimeout(None)  # A function may have set a default.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            shared = connection_environ(connection.getsockname(), connection.getpeername())
            linger = True
            try:
                while request := read_request(source):
                    if self.adopt and self._has_token(request):
                        self._idle.discard(connection)
                        connection.setblocking(False)
                        linger = self.adopt(connection, request.head + source.read1(_BUFFER_BYTES))
                        break
                    if not self._answer(connection, request, shared):
                        break
            except RequestError as error:
                response = Response(Call(connection, ""), "GET")
                response.run(error_app(error.status, error.reason, str(error), ""), {})
                response.finish()
            finally:
                self._idle.discard(connection)
                if linger:
                    _linger(connection)

    def refuse_idle_connections(self) -> None:
        """Tells a router that is writing a request as the process exits that it did not run."""
        if function := self._instance.function:
            for connection in self._idle.copy():
                with suppress(OSError):
                    connection.send(NOT_RUN % (b"retired", function.token), socket.MSG_DONTWAIT)

    def _has_token(self, request: Request) -> bool:
        function = self._instance.function
        return function is not None and hmac.compare_digest(request.token, function.token)

    def _answer(self, connection: socket.socket, request: Request, shared: Environ) -> bool:
        """Answers one request, and reports whether the connection can take another."""
        admission = self._admit(connection, request)
        if not isinstance(admission, Call):
            return admission
        # A WebSocket would keep the main thread after it has given up its slot.
        if (main := self.main_thread) and not request.wants_websocket:
            return main.call(lambda: self._stay_on(main, admission, request, shared))
        return self._call(admission, request, shared)

    def _stay_on(self, main: JobQueue, call: Call, request: Request, shared: Environ) -> bool:
        """Runs a call and the connection's next ones, since changing threads for each is slow."""
        if not self._call(call, request, shared):
            return False
        for _ in main.readable(call.connection):
            start = request.source.peek()[:_USUAL_HEAD_BYTES]
            if b"\r\n\r\n" not in start or b"websocket" in start.lower():
                break
            request = cast(Request, read_request(request.source))
            admission = self._admit(call.connection, request)
            if isinstance(admission, Call):
                admission = self._call(admission, request, shared)
            if not admission:
                return False
        return True

    def _admit(self, connection: socket.socket, request: Request) -> Call | bool:
        """Returns the call, or else answers and reports whether the connection can go on."""
        function = self._instance.function
        nonce = request.headers.get("x-simmer-challenge")
        if function and nonce is not None and not request.token:
            self._idle.add(connection)
            connection.sendall(_PROOF % function.proof(nonce.encode("latin-1")))
            request.body.discard()
            return True
        if not function or not hmac.compare_digest(request.token, function.token):
            connection.sendall(FORBIDDEN)
            return False
        call = Call(connection, request.id)
        if refusal := self._instance.admit(function, call):
            connection.sendall(NOT_RUN % (refusal, function.token))
            return False
        return call

    def _call(self, call: Call, request: Request, shared: Environ) -> bool:
        connection = call.connection
        proven = connection in self._idle
        self._idle.discard(connection)
        try:
            if request.expects_continue:
                connection.sendall(CONTINUE)
            with CallOutput(request.id):
                reusable = self._run(call, request, request.environ(shared))
            if reusable:
                request.body.discard()
                if proven:
                    self._idle.add(connection)
            return reusable
        finally:
            self._instance.close(call)

    def _run(self, call: Call, request: Request, environ: Environ) -> bool:
        """Runs the function, and reports whether a whole response was sent."""
        response = Response(call, request.method)
        try:
            if request.wants_websocket:
                with response.hijack(lambda: self._instance.detach(call)) as hijacked:
                    # The name under which simple-websocket looks for the connection.
                    environ["werkzeug.socket"] = hijacked
                    response.run(self.app, environ)
            else:
                response.run(self.app, environ)
        except CallerGoneError:
            return False
        except BaseException as error:  # sys.exit() ends one call, not the process.
            if isinstance(error, RequestError) and not call.begun:
                app = error_app(error.status, error.reason, str(error), request.id)
            else:
                # Flask-Sock raises ConnectionError to say that it has used the socket.
                if not (response.hijacked and isinstance(error, ConnectionError)):
                    log(f"request {request.id} failed:\n{describe(error)}", request.id)
                app = error_app(500, "FunctionError", FUNCTION_ERROR, request.id)
            if call.begun:
                return False  # Only a broken connection tells the caller that it is cut short.
            response = Response(call, request.method)
            response.run(app, environ)
        if response.hijacked:
            return False
        self._instance.release(call)
        response.finish()
        return True


def _linger(connection: socket.socket) -> None:
    """Reads what is still on its way: closing on unread data resets, and may lose the answer."""
    connection.shutdown(socket.SHUT_WR)
    deadline = time.monotonic() + _LINGER_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        connection.settimeout(left)
        if not connection.recv(_BUFFER_BYTES):
            return
