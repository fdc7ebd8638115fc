"""The connection to the fetcher: newline-delimited JSON on a Unix socket."""

from __future__ import annotations

import json
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Message = dict[str, Any]

_REDIAL_SECONDS = 0.05


class Control:
    """Stays connected to the fetcher, which may restart while the loader serves."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = threading.Lock()  # Guards the fields below, and orders writes.
        self._socket: socket.socket | None = None
        self._announcement: Message | None = None

    def run(self, state: Callable[[], str], handle: Callable[[Message], None]) -> None:
        """Passes the fetcher's commands to handle, for ever."""
        while True:
            with suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as connection:
                connection.connect(self._path)
                try:
                    self._send_hello(connection, state)
                    with connection.makefile("rb") as lines:
                        for line in lines:
                            handle(json.loads(line))
                finally:
                    with self._lock:
                        self._socket = None
            time.sleep(_REDIAL_SECONDS)

    def send(self, message: Message) -> None:
        with self._lock:
            self._write(message)

    def announce(self, message: Message) -> None:
        """Sends what a hello cannot say, now and after every later hello."""
        with self._lock:
            if message != self._announcement:
                self._announcement = message
                self._write(message)

    def _send_hello(self, connection: socket.socket, state: Callable[[], str]) -> None:
        with self._lock:
            self._socket = connection
            self._write({"type": "hello", "state": state()})
            if self._announcement:
                self._write(self._announcement)

    def _write(self, message: Message) -> None:
        if self._socket:
            with suppress(OSError):  # The reader notices too, and redials.
                self._socket.sendall(json.dumps(message).encode() + b"\n")
