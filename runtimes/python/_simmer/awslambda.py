"""Calls a handler that was written for AWS Lambda, as docs/reference/lambda.md says."""

from __future__ import annotations

import contextvars
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from .awslambda_event import read_body, request_event, trigger_event
from .awslambda_result import to_response
from .control import Message
from .errors import RequestError
from .main_thread import JobQueue
from .request import Environ, Request
from .response import status_line

if TYPE_CHECKING:
    from _typeshed.wsgi import StartResponse, WSGIApplication


class LambdaContext:
    """A handler's second argument."""

    def __init__(self, request_id: str, deadline: float) -> None:
        self.aws_request_id = request_id
        self.function_name = os.getenv("AWS_LAMBDA_FUNCTION_NAME")
        self.function_version = os.getenv("AWS_LAMBDA_FUNCTION_VERSION")
        self.memory_limit_in_mb = os.getenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE")
        self.log_group_name = os.getenv("AWS_LAMBDA_LOG_GROUP_NAME")
        self.log_stream_name = os.getenv("AWS_LAMBDA_LOG_STREAM_NAME")
        region = os.getenv("AWS_REGION", "")
        self.invoked_function_arn = (
            f"arn:aws:lambda:{region}:000000000000:function:{self.function_name}"
        )
        self.identity = _Identity()
        self.client_context = None
        self.tenant_id = None
        self._deadline = deadline

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self._deadline - time.monotonic()) * 1000))

    def log(self, message: object) -> None:
        sys.stdout.write(str(message))


class _Identity:
    cognito_identity_id = None
    cognito_identity_pool_id = None


def set_environment(load: Message) -> None:
    """Sets the variables that libraries read at import. Those that are set already stay."""
    own = {"LAMBDA_TASK_ROOT": load["dir"], "_HANDLER": load.get("handler", "")}
    for name, value in (load["lambdaEnv"] | own).items():
        os.environ.setdefault(name, value)


def as_app(handler: Callable[..., Any], load: Message, first_format: bool) -> WSGIApplication:
    """Returns an application that calls handler with each request as an event."""
    timeout = load["timeoutMs"] / 1000
    # Lambda runs one call at a time in a process, and handlers keep a call's state in globals.
    turns = threading.Semaphore(_max_concurrency())
    if "logging" in sys.modules:
        show_logging()

    def app(environ: Environ, start_response: StartResponse) -> list[bytes]:
        deadline = time.monotonic() + timeout
        request: Request = environ["simmer.request"]
        body = read_body(environ)
        triggered = _is_plain_delivery(request)
        if triggered:
            event = trigger_event(request, body)
        else:
            event = request_event(request, body, load["function"], first_format)
        if not turns.acquire(timeout=max(0, deadline - time.monotonic())):
            raise RequestError("the call timed out while it waited for its turn", 504, "Timeout")
        try:
            result = _resolve(handler(event, LambdaContext(request.id, deadline)))
            # The next call may change what this one returned.
            status, headers, content = to_response(result, request.method, first_format, triggered)
        finally:
            turns.release()
        start_response(status_line(status), headers)
        return [content]

    return app


def on_main_thread(handler: Callable[..., Any], calls: JobQueue) -> Callable[..., Any]:
    """Lambda calls a handler on the thread that imported it, as SQLite, signals and Mangum need."""
    if _max_concurrency() > 1:
        return handler

    def call(event: Any, context: LambdaContext) -> Any:
        variables = contextvars.copy_context()  # They mark the call's output.
        result: Any = None
        failure: BaseException | None = None

        def run() -> bool:
            nonlocal result, failure
            try:
                result = variables.run(handler, event, context)
            except BaseException as error:  # Raised again in the call's own thread.
                failure = error
            return True

        calls.call(run)
        if failure:
            raise failure
        return result

    return call


def _is_plain_delivery(request: Request) -> bool:
    """A trigger that sets a method or a path means an HTTP request."""
    plain = request.method == "POST" and request.target == "/"
    return plain and "x-simmer-trigger" in request.headers


def _resolve(result: Any) -> Any:
    if isinstance(result, Awaitable):
        from .coroutines import wait

        return wait(result)
    return result


def _max_concurrency() -> int:
    setting = os.getenv("AWS_LAMBDA_MAX_CONCURRENCY", "")
    return max(1, int(setting)) if setting.isdecimal() else 1


def show_logging() -> None:
    """Lambda gives the root logger a handler, so functions only set its level."""
    import logging

    logging.basicConfig(format="[%(levelname)s] %(message)s")
