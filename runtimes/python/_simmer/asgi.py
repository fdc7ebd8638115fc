"""What an ASGI application needs under any server: its prefix, its scheme and its lifespan."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from .errors import LoadError, explain
from .log import log
from .prefix import Routes, is_instance, unwrap
from .request import clean_prefix
from .shape import Handler

Scope = dict[str, Any]
Event = dict[str, Any]
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]

_STRIPPED, _KEPT = b"x-forwarded-prefix", b"x-simmer-kept-prefix"
_FROM_THE_ROUTER = frozenset((_STRIPPED, _KEPT, b"x-forwarded-proto"))


def mounted(handler: Handler) -> Application:
    """Returns the application, with root_path and scheme set as the router's headers say."""
    app: Application = handler.call
    routes, own_root = Routes(app), _own_root(handler)
    path_has_root = _expects_root_in_path()
    if handler.is_django:
        from .django_project import with_static_files

        app = with_static_files(app, "asgi")

    def mount(scope: Scope, stripped: str, kept: str) -> str:
        """Returns all that is off the path by now."""
        path, raw_path = scope["path"], scope.get("raw_path") or b""
        if kept and path.startswith(text := unquote(kept)) and not routes.expect(text):
            path = path.removeprefix(text) or "/"
            raw_path = raw_path.removeprefix(kept.encode("latin-1")) or b"/"
            stripped += kept
            others = [field for field in scope["headers"] if field[0] not in (_STRIPPED, _KEPT)]
            scope["headers"] = [*others, (_STRIPPED, stripped.encode("latin-1"))]
        if stripped:
            root = scope["root_path"] = own_root or unquote(stripped)
            front = root if path_has_root else ""
            scope["path"], scope["raw_path"] = front + path, quote(front).encode() + raw_path
        return stripped

    def send_under(prefix: str, send: Send, event: Event) -> Awaitable[None]:
        def under(location: bytes) -> bytes:
            return routes.under(prefix, location.decode("latin-1"), own_root).encode("latin-1")

        if event["type"] == "http.response.start":
            fields = event.get("headers", ())
            headers = [(k, under(v) if k.lower() == b"location" else v) for k, v in fields]
            event = {**event, "headers": headers}
        return send(event)

    def call(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        said = {name: value for name, value in scope.get("headers", ()) if name in _FROM_THE_ROUTER}
        if said.pop(b"x-forwarded-proto", None) == b"https":
            scope["scheme"] = "https" if scope["type"] == "http" else "wss"
        if said:
            stripped = clean_prefix(said.get(_STRIPPED, b"").decode("latin-1"))
            if prefix := mount(scope, stripped, said.get(_KEPT, b"").decode("latin-1")):
                send = partial(send_under, prefix, send)
        return app(scope, receive, send)

    return call


def _own_root(handler: Handler) -> str:
    """Returns the root_path that the application will put in place of any other."""
    if is_instance(app := unwrap(handler.call), "fastapi", "FastAPI"):
        return str(app.root_path)
    if handler.is_django:
        return str(sys.modules["django.conf"].settings.FORCE_SCRIPT_NAME or "").rstrip("/")
    return ""


def _expects_root_in_path() -> bool:
    """ASGI has path begin with root_path. Starlette once read it otherwise."""
    version = getattr(sys.modules.get("starlette"), "__version__", "1.0")
    return tuple(map(int, version.split(".")[:2])) >= (0, 33)


class Lifespan:
    """Starts and stops an application. A server's own would log a failure, secrets and all."""

    def __init__(self, app: Application) -> None:
        self.state: dict[str, Any] = {}
        self._app = app
        self._events: asyncio.Queue[Event] = asyncio.Queue()
        self._replies: asyncio.Queue[Event] = asyncio.Queue()
        self._error: BaseException | None = None
        self._task = asyncio.ensure_future(self._run())

    async def start(self, directory: str) -> None:
        reply = await self._ask("lifespan.startup")
        if reply["type"] != "lifespan.startup.failed":
            return
        if self._error:
            raise explain(self._error, directory, "the application was starting")
        summary = "the application's lifespan failed to start; the function's status has the reason"
        raise LoadError("LoadFailed", summary, reply.get("message", ""))

    async def stop(self) -> None:
        if not self._task.done():
            reply = await self._ask("lifespan.shutdown")
            if reply["type"] == "lifespan.shutdown.failed":
                log(f"the application failed to shut down:\n{reply.get('message', '')}")

    async def _ask(self, event: str) -> Event:
        self._events.put_nowait({"type": event})
        return await self._replies.get()

    async def _run(self) -> None:
        asgi = {"version": "3.0", "spec_version": "2.0"}
        scope = {"type": "lifespan", "asgi": asgi, "state": self.state}
        try:
            await self._app(scope, self._events.get, self._replies.put)
        except BaseException as error:  # By itself, it means that there is no lifespan.
            self._error = error
        self._replies.put_nowait({"type": "ended"})
