"""Runs a Django project as manage.py runserver does. Only such a project imports this module."""

from __future__ import annotations

import os
import runpy
import sys
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlparse

import django
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.urls import get_resolver, get_script_prefix
from django.utils.module_loading import import_string

from .asgi_servers import installed_server
from .entry import Entry
from .errors import LoadError
from .shape import Handler


def load_project(entry: Entry, interface: str) -> Handler:
    """Returns the application that the settings name."""
    if interface not in ("", "wsgi", "asgi"):
        raise LoadError(
            "HandlerNotFound",
            f"{entry.file} belongs to a Django project, which has no interface {interface}; "
            "remove spec.interface, or set the handler to MODULE.FUNCTION",
        )
    _run_up_to_the_command(entry.file)
    django.setup()
    get_resolver().url_patterns  # noqa: B018 - a fault in urls.py must fail the load.

    why = "spec.interface says so" if interface else f"{entry.file} belongs to a Django project"
    if not settings.ALLOWED_HOSTS:
        remedy = f"add the hosts that callers use to ALLOWED_HOSTS in {settings.SETTINGS_MODULE}"
        if not settings.DEBUG:
            raise LoadError("LoadFailed", f"Django would refuse every call; {remedy}")
        why += f" (it answers only for localhost until you {remedy})"

    wsgi, asgi = settings.WSGI_APPLICATION, getattr(settings, "ASGI_APPLICATION", None)
    if not interface:
        interface = "asgi" if asgi and (installed_server() or not wsgi) else "wsgi"
    if interface == "asgi" and not asgi and wsgi:
        asgi = wsgi.replace("wsgi.", "asgi.")  # As startproject lays them out.
    if name := asgi if interface == "asgi" else wsgi:
        app, where = import_string(name), ":".join(name.rsplit(".", 1))
    else:
        make = import_string(f"django.core.{interface}.get_{interface}_application")
        app, where = make(), entry.file
    return Handler(app, where, interface, why, is_django=True)


def with_static_files(app: Callable[..., Any], interface: str) -> Callable[..., Any]:
    """Makes the URLs of files follow the prefix and, with DEBUG, serves the static ones."""
    get_resolver().url_patterns  # noqa: B018 - static(MEDIA_URL) must not see a call's prefix.
    base = (settings.STATIC_URL or "").removeprefix((settings.FORCE_SCRIPT_NAME or "").rstrip("/"))
    _follow_prefix()
    has_files = "django.contrib.staticfiles" in settings.INSTALLED_APPS
    if not (settings.DEBUG and has_files and base.startswith("/")) or urlparse(base).netloc:
        return app

    from django.contrib.staticfiles import handlers, views

    class Files:
        """Django's own handlers look for the file under a path that has the prefix."""

        def get_base_url(self) -> str:
            return base

        def serve(self, request: Any) -> Any:
            return views.serve(request, request.path_info.removeprefix(base), insecure=True)

    if interface == "wsgi":
        return type("Files", (Files, handlers.StaticFilesHandler), {})(app)  # type: ignore[no-any-return]
    files = type("Files", (Files, handlers.ASGIStaticFilesHandler), {})(app)

    async def dispatch(scope: dict[str, Any], receive: object, send: object) -> None:
        if scope["type"] == "http" and scope["path"].startswith(scope.get("root_path", "") + base):
            await ASGIHandler.__call__(files, scope, receive, send)
        else:
            await app(scope, receive, send)

    return dispatch


class _CommandReachedError(BaseException):
    pass


def _run_up_to_the_command(file: str) -> None:
    """manage.py names the settings, and may also read a .env file or extend the path."""
    from django.core import management

    def stop(*_: object, **__: object) -> None:
        raise _CommandReachedError

    # Settings often read sys.argv[1]. Some would take "runserver" as a reason to turn DEBUG on.
    sys.argv.append("serve")
    execute, management.execute_from_command_line = management.execute_from_command_line, stop
    try:
        runpy.run_path(os.path.abspath(file), run_name="__main__")
    except _CommandReachedError:
        pass
    finally:
        management.execute_from_command_line = execute


def _follow_prefix() -> None:
    """Django adds the prefix to a relative STATIC_URL or MEDIA_URL once, and then caches it.

    That happens at import, before any call has said what the prefix is, and Routes may differ.
    """
    from django.core.files.storage import FileSystemStorage

    relative: dict[str, str] = {}  # By their values so far.
    for name in ("STATIC_URL", "MEDIA_URL"):
        url = getattr(settings._wrapped, name)
        if url and getattr(settings, name) != url:
            relative[getattr(settings, name)] = url
            setattr(type(settings), name, property(partial(_prefixed, url)))
    original = FileSystemStorage.base_url.real_func

    # A storage copies the setting when it is made, with the prefix of that moment.
    def base_url(storage: Any) -> Any:
        url = vars(storage).get("base_url") or original(storage)
        unprefixed = url.relative if isinstance(url, _PrefixedURL) else relative.get(url)
        return _prefixed(unprefixed) if unprefixed else url

    if relative:
        FileSystemStorage.base_url = property(base_url, lambda s, url: vars(s).update(base_url=url))


class _PrefixedURL(str):
    relative: str


def _prefixed(relative: str, _settings: object = None) -> str:
    url = _PrefixedURL(get_script_prefix() + relative)
    url.relative = relative
    return url
