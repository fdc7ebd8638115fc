"""What the main thread does while the function serves."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Protocol


class MainLoop(Protocol):
    def run(self) -> None:
        """Returns once stop has been called."""

    def stop(self) -> None:
        """May be called on any thread."""


class CallQueue:
    """Runs on the main thread the calls that other threads give it, if any."""

    def __init__(self, after_call: Callable[[], None]) -> None:
        self._after_call = after_call
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def run(self) -> None:
        while job := self._jobs.get():
            job()
            self._after_call()

    def stop(self) -> None:
        self._jobs.put(None)

    def call(self, function: Callable[[], bool]) -> bool:
        """Returns what function does, or False if it raises."""
        results: SimpleQueue[bool] = SimpleQueue()

        def job() -> None:
            result = False
            try:
                with suppress(OSError):  # The connection has broken.
                    result = function()
            finally:
                results.put(result)

        self._jobs.put(job)
        return results.get()
