"""Hosts a function inside a real Flask application, as Fission does."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import GeneratorType
from typing import TYPE_CHECKING, Any

import flask
from werkzeug.exceptions import NotFound
from werkzeug.routing import BaseConverter, Rule

from .context import Context
from .plain_host import View

if TYPE_CHECKING:
    from _typeshed.wsgi import WSGIApplication


class _AnyPath(BaseConverter):
    """Unlike Werkzeug's path, it matches nothing at all, and line breaks."""

    regex = "(?s:.*)"
    part_isolating = False
    weight = 1000  # After any route that the function adds.


class FlaskHost:
    """The host for an image with Flask. It is built before the claim, and used once."""

    def __init__(self) -> None:
        self._app = app = flask.Flask("function", root_path=os.getcwd())
        # Fission's functions log without setting a level. Libraries' debug lines stay out.
        app.logger.setLevel(logging.DEBUG)
        logging.getLogger().setLevel(logging.INFO)
        app.url_map.merge_slashes = False
        app.url_map.converters["any_path"] = _AnyPath
        # Added past Flask, which would want a list of methods.
        for websocket in (False, True):
            app.url_map.add(Rule("/<any_path:path>", endpoint="function", websocket=websocket))
        app.url_map.update()

    @contextmanager
    def importing(self, directory: str) -> Iterator[None]:
        """Makes current_app available to the code at the top of the function's module."""
        self._app.root_path = directory
        with self._app.app_context():
            yield

    def wrap(self, view: View) -> WSGIApplication:
        app = self._app

        def function(**_: str) -> Any:
            environ = flask.request.environ
            # Flask keeps what get_data reads, so request.form and .json still work.
            read_body = flask.request.get_data
            return _keep_request(view(environ, lambda: Context(environ, read_body)))

        def static(filename: str) -> Any:
            try:
                return app.send_static_file(filename)
            except NotFound:
                return function()

        app.view_functions.update(function=function, static=static)
        report_exceptions(app)
        return app


def report_exceptions(app: object) -> None:
    """Lets the loader log and answer what a Flask app has made no arrangements for."""
    if isinstance(app, flask.Flask) and app.config["PROPAGATE_EXCEPTIONS"] is None:
        handled = any(codes.get(500) for codes in app.error_handler_spec.values())
        app.config["PROPAGATE_EXCEPTIONS"] = not handled


def _keep_request(result: Any) -> Any:
    """A generator runs after the view returns, when flask.request would be gone."""
    if isinstance(result, GeneratorType):
        return flask.stream_with_context(result)
    if isinstance(result, tuple) and result:
        return (_keep_request(result[0]), *result[1:])
    return result
