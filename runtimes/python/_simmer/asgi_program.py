"""The application for a server that runs as a program of its own, behind the supervisor."""

from __future__ import annotations

import json
import os

from .asgi import Receive, Scope, Send, mounted
from .asgi_servers import LOAD_VARIABLE
from .load import Loader
from .plain_host import PlainHost

_app = mounted(Loader(PlainHost()).load(os.getcwd(), json.loads(os.environ[LOAD_VARIABLE])))


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    await _app(scope, receive, send)
