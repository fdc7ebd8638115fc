"""Finds the ASGI server that the function or the image has."""

from __future__ import annotations

import importlib.util
import json
import os
import sys

from .control import Message
from .errors import LoadError
from .shape import Handler

LOAD_VARIABLE = "SIMMER_LOAD"
# What a load reads of its command. The token must stay out of the environment.
_LOAD_KEYS = ("handler", "interface", "dir", "lambdaEnv")
# In order of preference, with the arguments that make each listen on the supervisor's port.
_ARGUMENTS = {
    "uvicorn": ("--host", "127.0.0.1", "--port", "$PORT", "--no-access-log"),
    "hypercorn": ("--bind", "127.0.0.1:$PORT"),
    "daphne": ("--bind", "127.0.0.1", "--port", "$PORT"),
    "granian": ("--interface", "asgi", "--host", "127.0.0.1", "--port", "$PORT"),
}
# The first that gives each scope a copy of the lifespan's state.
_OLDEST_EMBEDDED_UVICORN = (0, 22)


def installed_server() -> str | None:
    return next(filter(importlib.util.find_spec, _ARGUMENTS), None)


def hand_over(handler: Handler, command: Message) -> Message | None:
    """Returns the report that has a server run as a program, unless it can run in the loader."""
    server = installed_server()
    if not server:
        raise LoadError(
            "ModuleNotFound",
            f"{handler.entry} is an ASGI application, which needs a server; "
            "list uvicorn in requirements.txt, or install it in the pool's image",
        )
    if server == "uvicorn":
        from uvicorn import __version__

        if tuple(map(int, __version__.split(".")[:2])) >= _OLDEST_EMBEDDED_UVICORN:
            return None
    load = {key: command.get(key, "") for key in _LOAD_KEYS}
    loader = os.path.dirname(os.path.dirname(__file__))
    path = os.pathsep.join(filter(None, (os.getenv("PYTHONPATH"), loader)))
    return {
        "type": "run",
        "command": [sys.executable, "-m", server, *_ARGUMENTS[server], "_simmer.asgi_program:app"],
        "env": {LOAD_VARIABLE: json.dumps(load), "PYTHONPATH": path, "PYTHONUNBUFFERED": "1"},
        "entry": f"{handler.entry} under {server}",
        "why": handler.why,
    }
