"""Keeps an application's links under its Route's prefix."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from .request import Environ, clean_prefix, decode_path

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIApplication

_ANYTHING = "<path:rest>"
# A variable in a route, as Flask and Django write it, and as Starlette does.
_VARIABLE = r"<(?:(\w+)[^>]*:)?\w+>|\{\w+(?::(\w+))?\}"
_PATTERNS = {"int": r"\d+", "float": r"[\d.]+", "uuid": r"[\da-fA-F-]{32,36}"}
# Middleware that is known to leave the path alone.
_TRANSPARENT = (
    *("ProxyFix", "CORSMiddleware", "WhiteNoise"),
    *("OriginValidator", "CookieMiddleware", "SessionMiddleware", "AuthMiddleware"),  # Channels's.
)


class Routes:
    """Tells from an application's routing table whether it expects a prefix that a Route keeps.

    The answer is the same for every path. If it were not, an open Route for /public would let
    callers reach the application's /admin as /public/admin.
    """

    def __init__(self, app: object) -> None:
        self._app = app
        self.expect = lru_cache(maxsize=64)(self._expect)

    def _expect(self, prefix: str) -> bool:
        segments = prefix.split("/")
        return any(_can_match(route, segments) for route in _routes(self._app))

    def under(self, prefix: str, location: str, own_root: str) -> str:
        """Puts prefix in front of a redirect that spells out one of the application's own paths."""
        if not (rooted := re.match(r"/(?![/\\])[^?#]*", location)):
            return location
        path = unquote(rooted[0])
        if any(root and f"{path}/".startswith(f"{root}/") for root in (unquote(prefix), own_root)):
            return location
        return prefix + location if self.expect(path) else location


def mounted(app: WSGIApplication, routes: Routes) -> WSGIApplication:
    """Takes off a kept prefix that the application does not route, and keeps redirects under it."""

    def mount(environ: Environ, start_response: StartResponse) -> Iterable[bytes]:
        if kept := environ.get("HTTP_X_SIMMER_KEPT_PREFIX"):
            _take_off(kept, environ, routes)
        if not (prefix := clean_prefix(environ.get("HTTP_X_FORWARDED_PREFIX", ""))):
            return app(environ, start_response)

        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            root = environ["SCRIPT_NAME"]  # Django has put FORCE_SCRIPT_NAME there by now.
            fields = [
                (name, routes.under(prefix, value, root) if name.lower() == "location" else value)
                for name, value in headers
            ]
            return start_response(status, fields, exc_info)

        return app(environ, start)

    return mount


def _take_off(kept: str, environ: Environ, routes: Routes) -> None:
    """Leaves the call as the router would have made it without keepPrefix."""
    prefix, path = decode_path(kept), environ["PATH_INFO"]
    text = prefix.encode("latin-1").decode(errors="replace")
    if not path.startswith(prefix) or routes.expect(text):
        return
    environ["SCRIPT_NAME"] += prefix
    environ["PATH_INFO"] = path.removeprefix(prefix) or "/"
    environ["REQUEST_URI"] = "/" + environ["REQUEST_URI"].removeprefix(kept).removeprefix("/")
    outer = clean_prefix(environ.get("HTTP_X_FORWARDED_PREFIX", ""))
    environ["HTTP_X_FORWARDED_PREFIX"] = outer + kept
    del environ["HTTP_X_SIMMER_KEPT_PREFIX"]


def unwrap(app: Any) -> Any:
    """Returns the application behind any middleware that leaves the path alone."""
    while type(app).__name__ in _TRANSPARENT:
        app = next(filter(None, map(vars(app).get, ("app", "application", "inner"))), None)
    return app


def is_instance(value: object, module: str, name: str) -> bool:
    """Is isinstance for a class of a library that may not have been imported."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_django(app: object) -> bool:
    return is_instance(app, "django.core.handlers.base", "BaseHandler")


def _routes(app: Any) -> Iterable[str]:
    """An application whose table cannot be read may route anything."""
    app = unwrap(app)
    if is_instance(app, "flask", "Flask"):
        # Other middleware may take the prefix off before Flask sees the path.
        if inspect.ismethod(unwrap(app.wsgi_app)):
            return [rule.rule for rule in app.url_map.iter_rules()]
    elif is_instance(app, "starlette.applications", "Starlette"):
        return _starlette_routes(app.routes, "")
    elif is_django(app):
        from django.urls import get_resolver

        return _django_routes(get_resolver().url_patterns, "/")
    elif is_instance(app, "channels.routing", "ProtocolTypeRouter"):
        return [route for inner in app.application_mapping.values() for route in _routes(inner)]
    elif is_instance(app, "channels.routing", "URLRouter"):
        return _django_routes(app.routes, "/")
    return [_ANYTHING]


def _starlette_routes(routes: Iterable[Any], above: str) -> Iterator[str]:
    for route in routes:
        path = above + getattr(route, "path", "")
        if hasattr(route, "endpoint"):
            yield path
        elif inner := getattr(route, "routes", None):
            yield from _starlette_routes(inner, path)
        elif router := getattr(route, "original_router", None):  # Included, since FastAPI 0.137.
            yield from _starlette_routes(router.routes, above + route.include_context.prefix)
        else:
            yield f"{path}/{_ANYTHING}"


def _django_routes(routes: Iterable[Any], above: str) -> Iterator[str]:
    from django.conf import settings
    from django.urls.resolvers import LocalePrefixPattern, RegexPattern

    for route in routes:
        paths = [str(route.pattern)]
        if isinstance(route.pattern, LocalePrefixPattern):
            paths = ["", *(f"{code}/" for code, _ in settings.LANGUAGES)]
        elif isinstance(route.pattern, RegexPattern):
            # Only its literal beginning is known.
            literal = re.match(r"\^([\w/-]*)(?![?*{])(\$)?[^|]*$", paths[0])
            if not literal or not literal[2]:
                yield above + (literal[1] if literal else "") + _ANYTHING
                continue
            paths = [literal[1]]
        for path in paths:
            # In Channels, a view may be another router.
            view = getattr(route, "callback", None)
            if inner := getattr(route, "url_patterns", None) or getattr(view, "routes", None):
                yield from _django_routes(inner, above + path)
            else:
                yield above + path


def _can_match(route: str, prefix: list[str]) -> bool:
    """Reports whether route matches some path that begins with the segments of prefix."""
    parts = route.split("/")
    for part, segment in zip(parts, prefix):
        pattern, at = "", 0
        for variable in re.finditer(_VARIABLE, part):
            pattern += re.escape(part[at : variable.start()])
            kind, at = variable[1] or variable[2], variable.end()
            if kind not in (None, "str", "string", "slug", "any", *_PATTERNS):
                return bool(re.match(pattern, segment))  # It may take slashes too.
            pattern += _PATTERNS.get(kind, ".+")
        if not re.fullmatch(pattern + re.escape(part[at:]), segment):
            return False
    return len(parts) >= len(prefix)
