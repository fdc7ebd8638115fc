"""The loader's life: warm up, load one function, serve it, drain and exit."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from types import FrameType
from typing import NoReturn

from .control import Control, Message
from .entry import add_to_path, find_entry, import_entry
from .errors import explain
from .handler import as_app, new_host
from .instance import Function, Instance
from .log import log
from .output import mark_output
from .plain_host import PlainHost
from .server import Server, listen
from .warmup import warm_up

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
# How long a function has to shut down, once its calls have ended.
_SHUTDOWN_SECONDS = 2.0
# Those that change what a function does, and that only a starting process reads.
_STARTUP_VARIABLES = frozenset(
    {
        "LD_LIBRARY_PATH",
        "LD_PRELOAD",
        "PYTHONHASHSEED",
        "PYTHONIOENCODING",
        "PYTHONOPTIMIZE",
        "PYTHONUTF8",
        "PYTHONWARNINGS",
    }
)

_Handler = Callable[[int, "FrameType | None"], object]


def run(arguments: list[str]) -> NoReturn:
    # Not argparse, whose import every pod would pay for.
    options = {"--host": "", "--port": "8888"}
    given = dict(zip(arguments[::2], arguments[1::2]))
    if len(arguments) % 2 or given.keys() - options.keys():
        sys.exit("usage: loader [--host ADDRESS] [--port PORT]")
    options.update(given)
    _Process().run(options["--host"], int(options["--port"]))


class _Process:
    def __init__(self) -> None:
        self._control = Control()
        self._instance = Instance(self._announce_retirement)
        self._server = Server(self._instance)
        self._loads: SimpleQueue[Message] = SimpleQueue()
        # Python runs a signal's handler on the main thread, which sleeps on if the kernel
        # gave the signal to another. It writes to this pipe on whichever thread got it.
        self._signals, self._signal_sink = os.pipe()
        os.set_blocking(self._signal_sink, False)
        self._drained = threading.Event()

    def run(self, host: str, port: int) -> NoReturn:
        mark_output()
        self._handle_signals()
        _keep_signals_apart_across_forks()
        _start(self._exit_when_signalled)

        warm_up(new_host())
        self._host = new_host()
        gc.freeze()  # The collector need not walk the loader and Flask during a call.
        try:
            _start(self._server.run, listen(host, port))
        except OSError as error:
            sys.exit(f"simmer: cannot listen on port {port}: {error}; set simmer.dev/port")
        _start(self._control.run, self._handle_command)

        # Modules expect to be imported on the main thread: some set signal handlers.
        on_sigterm = self._load(self._loads.get())
        self._drained.wait()
        _shut_down(on_sigterm)

    def _handle_command(self, command: Message) -> None:
        if command["type"] == "retire":
            retired = self._instance.retire_if_idle(command.get("idleMs", 0) / 1000)
            self._control.send({"type": "retire-answer", "retired": retired})
        else:
            self._loads.put(command)

    def _load(self, command: Message) -> _Handler:
        """Returns the function's own handler for SIGTERM, which must wait for its calls."""
        directory = os.path.realpath(command["dir"])
        try:
            function, origin = self._import(directory, command)
        except BaseException as error:  # Including sys.exit().
            self._handle_signals()
            failure = explain(error, directory)
            self._control.send(
                {
                    "type": "failed",
                    "reason": failure.reason,
                    "summary": failure.summary,
                    "detail": failure.detail,
                }
            )
            return _ignore
        on_sigterm = signal.getsignal(signal.SIGTERM)
        self._handle_signals()
        self._instance.serve(function)
        self._control.send(
            {"type": "loaded", "entry": origin, "interface": "function", "why": "it is callable"}
        )
        _start(self._instance.watch_for_stuck_calls, function.timeout)
        return on_sigterm if callable(on_sigterm) else _ignore

    def _import(self, directory: str, command: Message) -> tuple[Function, str]:
        variables = command.get("env") or {}
        os.environ.update(variables)
        time.tzset()
        os.chdir(directory)
        add_to_path(directory, variables.get("PYTHONPATH", ""))
        for variable in sorted(variables.keys() & _STARTUP_VARIABLES):
            log(f"{variable} has no effect, since Python has started; set it in the pool")
        entry = find_entry(directory, command.get("handler", "").strip())
        sys.argv[:] = [entry.file]
        if isinstance(self._host, PlainHost) and os.path.isdir("flask"):
            self._host = new_host()  # The function brings its own.
        with self._host.importing(directory):
            name, handler = import_entry(directory, entry)
        function = Function(
            app=as_app(handler, name, self._host),
            token=command["token"].encode(),
            concurrency=command["concurrency"],
            single_use=command.get("singleUse", False),
            timeout=command["timeoutMs"] / 1000,
        )
        return function, f"{entry.file}:{name}"

    def _announce_retirement(self, cause: str) -> None:
        self._control.send({"type": "retired", "cause": cause})

    def _handle_signals(self) -> None:
        signal.set_wakeup_fd(self._signal_sink)
        for number in _STOP_SIGNALS:
            signal.signal(number, _ignore)

    def _exit_when_signalled(self) -> NoReturn:
        while os.read(self._signals, 1)[0] not in _STOP_SIGNALS:
            pass  # One that the function handles.
        self._instance.retire("terminating")
        self._instance.drain()
        self._server.refuse_idle_connections()
        if self._instance.function:
            self._drained.set()
            time.sleep(_SHUTDOWN_SECONDS)
            log(f"the function has not shut down in {_SHUTDOWN_SECONDS:g}s; exiting")
        _exit()


def _ignore(_number: int, _frame: FrameType | None) -> None:
    pass


def _shut_down(on_sigterm: _Handler) -> NoReturn:
    """Does on the main thread what Python does at its exit, so that buffered work is not lost."""
    try:
        on_sigterm(signal.SIGTERM, None)
    except (SystemExit, KeyboardInterrupt):
        pass  # The usual end of such a handler.
    except Exception:
        sys.excepthook(*sys.exc_info())
    # As multiprocessing ends a process. Finalizing could abort under the loader's threads.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    _exit()


def _exit() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # The function may have closed or replaced it.
            stream.flush()
    os._exit(0)


def _keep_signals_apart_across_forks() -> None:
    """Makes SIGTERM stop a forked child, such as a multiprocessing worker, and not the loader."""
    forking = threading.local()

    # A child starts with the loader's handler and pipe, so its signals wait until it has its own.
    def hold() -> None:
        forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)

    def release() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, forking.mask)

    def separate() -> None:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        release()

    os.register_at_fork(before=hold, after_in_parent=release, after_in_child=separate)


def _start(target: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=target, args=arguments, daemon=True).start()
