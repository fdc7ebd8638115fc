"""Runs async functions. Importing asyncio is slow, so only they import this module."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Iterator
from contextlib import suppress
from typing import Any

# All calls share a loop, so that they can share clients, pools and locks.
_loop = asyncio.new_event_loop()


def _run_loop() -> None:
    while True:
        # asyncio stops for SystemExit in any task, even one that no call awaits.
        with suppress(SystemExit, KeyboardInterrupt):
            _loop.run_forever()


threading.Thread(target=_run_loop, name="simmer-asyncio", daemon=True).start()


def wait(awaitable: Awaitable[Any]) -> Any:
    """Awaits on the shared loop, with the calling thread's context variables."""
    value, error = asyncio.run_coroutine_threadsafe(_outcome(awaitable), _loop).result()
    if error:
        raise error
    return value


def iterate(chunks: AsyncGenerator[Any, Any]) -> Iterator[Any]:
    try:
        while True:
            yield wait(chunks.__anext__())
    except StopAsyncIteration:
        return
    finally:
        wait(chunks.aclose())


async def _outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await awaitable, None
    except BaseException as error:  # Raised again in the call's own thread.
        return None, error
