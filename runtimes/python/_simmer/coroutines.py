"""Runs async functions. Importing asyncio is slow, so only they import this module."""

from __future__ import annotations

import asyncio
import threading
import warnings
from collections.abc import AsyncGenerator, Awaitable, Iterator
from contextlib import suppress
from typing import Any


class EventLoop:
    """An event loop that runs until it is told to stop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._stopped = loop.create_future()

    def run(self) -> None:
        while not self._stopped.done():
            # asyncio stops for SystemExit in any task, even one that no call awaits.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()

    def stop(self) -> None:
        self.loop.call_soon_threadsafe(self._stopped.set_result, None)
        self.loop.call_soon_threadsafe(self.loop.stop)


# All calls share a loop, so that they can share clients, pools and locks.
_shared: EventLoop | None = None
_starting = threading.Lock()


def main_threads_loop() -> asyncio.AbstractEventLoop:
    """Returns the loop that the function's module got from get_event_loop, or a new one."""
    with suppress(RuntimeError), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        if not (loop := asyncio.get_event_loop()).is_closed():
            return loop
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


def share_main_threads_loop() -> EventLoop:
    """The caller must run the result."""
    global _shared  # noqa: PLW0603
    _shared = EventLoop(main_threads_loop())
    return _shared


def shared_loop() -> asyncio.AbstractEventLoop:
    """Unless the main thread's is shared, the loop has a thread of its own."""
    global _shared  # noqa: PLW0603
    with _starting:
        if not _shared:
            _shared = EventLoop(asyncio.new_event_loop())
            threading.Thread(target=_shared.run, name="simmer-asyncio", daemon=True).start()
        return _shared.loop


def wait(awaitable: Awaitable[Any]) -> Any:
    """Awaits on the shared loop, with the calling thread's context variables."""
    value, error = asyncio.run_coroutine_threadsafe(_outcome(awaitable), shared_loop()).result()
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
