"""Tells what kind of callable a handler is, and makes a WSGI application of it."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from .errors import LoadError
from .log import log
from .plain_host import PlainHost, View

if TYPE_CHECKING:
    from _typeshed.wsgi import WSGIApplication


class Host(Protocol):
    """What surrounds a function as it is imported and called."""

    def importing(self, directory: str) -> AbstractContextManager[object]: ...

    def wrap(self, view: View) -> WSGIApplication: ...


def new_host() -> Host:
    """Returns a host with Flask if Flask can be imported."""
    if importlib.util.find_spec("flask"):
        try:
            from .flask_host import FlaskHost

            return FlaskHost()
        except Exception as error:  # A broken Flask must not stop functions that do not use it.
            log(f"running without Flask, which does not import: {error!r}")
    return PlainHost()


def as_app(handler: Callable[..., Any], name: str, host: Host) -> WSGIApplication:
    """Adapts handler, which its module calls name, by its signature."""
    positional = _positional_parameters(handler)
    required = [p.name for p in positional if p.default is p.empty]

    if _is_wsgi(handler, name, required):
        if "flask" in sys.modules:
            from .flask_host import report_exceptions

            report_exceptions(handler)
        return handler
    if len(required) > 2:
        raise LoadError(
            "HandlerNotFound",
            f"the handler {name!r} needs {len(required)} arguments; it must be main(), "
            "main(context), main(ws, clients) or a WSGI application (ASGI is not supported)",
        )
    if inspect.iscoroutinefunction(handler) or inspect.isasyncgenfunction(handler):
        importlib.import_module(".coroutines", __package__)  # Now, not in the first call.
    if len(required) == 2:
        return host.wrap(_websocket_view(handler, name))
    # Fission passes nothing, so main(name="world") must keep its default.
    if required or (positional and positional[0].name in ("context", "ctx")):
        return host.wrap(lambda _, context: _resolve(handler(context())))
    return host.wrap(lambda _, __: _resolve(handler()))


def _positional_parameters(handler: Callable[..., Any]) -> list[inspect.Parameter]:
    """Prefers a decorator's own signature, since it may supply arguments itself."""
    try:
        parameters = inspect.signature(handler, follow_wrapped=False).parameters.values()
        if any(p.kind == p.VAR_POSITIONAL for p in parameters):
            parameters = inspect.signature(handler).parameters.values()
    except ValueError:  # Written in C.
        return []
    return [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


def _is_wsgi(handler: object, name: str, required: list[str]) -> bool:
    if name in ("app", "application"):
        return len(required) in (0, 2)  # Middleware may take only *args.
    if len(required) != 2:
        return False
    return required[1] == "start_response" or not inspect.isroutine(handler)


def _websocket_view(handler: Callable[..., Any], name: str) -> View:
    if not importlib.util.find_spec("simple_websocket"):
        raise LoadError(
            "ModuleNotFound",
            f"the handler {name!r} takes two arguments, so it is called as (ws, clients) and "
            "needs the package simple-websocket; install it in the pool's image, or for "
            "plain HTTP take only (context)",
        )
    from .websocket import websocket_view

    return websocket_view(lambda ws, clients: _resolve(handler(ws, clients)))


def _resolve(result: Any) -> Any:
    """Reduces a result to one that Flask accepts."""
    if inspect.isawaitable(result):
        from .coroutines import wait

        result = wait(result)
    if result is None:
        return "", 204
    if isinstance(result, tuple) and result:
        return (_resolve_body(result[0]), *result[1:])
    return _resolve_body(result)


def _resolve_body(body: Any) -> Any:
    if inspect.isasyncgen(body):
        from .coroutines import iterate

        return iterate(body)
    return "" if body is None else body
