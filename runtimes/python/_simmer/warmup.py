"""Runs the code of a first call before there is a caller waiting for it."""

from __future__ import annotations

import socket

from .context import Context
from .handler import Host, function_app
from .instance import Function, Instance
from .server import Server

_REQUESTS = (
    b"GET / HTTP/1.1\r\nHost: warm-up\r\nX-Simmer-Challenge: nonce\r\n\r\n"
    b"POST /?a=b HTTP/1.1\r\nHost: warm-up\r\nX-Simmer-Token: token\r\n"
    b"Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{}"
)


def warm_up(host: Host) -> None:
    """Uses up host on a throw-away instance, which the traffic port never serves."""

    def main(context: Context) -> object:
        return context.json

    instance = Instance(on_retired=lambda _: None)
    server = Server(instance)
    server.app = function_app(main, host)
    instance.serve(Function(b"token", concurrency=1, single_use=False, timeout=1))
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as client:
        client.connect(listener.getsockname())
        client.sendall(_REQUESTS)
        client.shutdown(socket.SHUT_WR)
        server.serve(listener.accept()[0])
