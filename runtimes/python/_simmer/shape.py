"""Tells by evidence which callable of a module is the handler, and how it must be called."""

from __future__ import annotations

import ast
import inspect
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from .entry import APP_NAMES, FACTORY_NAMES, LAMBDA_NAMES, Entry
from .errors import LoadError, listing
from .prefix import is_django, unwrap

LAMBDAS = ("lambda", "lambda-v1")
# What each interface passes to a handler.
ARGUMENTS = {
    "function": ("context",),
    "websocket": ("ws", "clients"),
    "wsgi": ("environ", "start_response"),
    "asgi": ("scope", "receive", "send"),
    "lambda": ("event", "context"),
    "lambda-v1": ("event", "context"),
}
CONTEXT_NAMES = ("context", "ctx")
_EVENT_NAMES = ("event", "evt", "ev")
_SOCKET_NAMES = ("ws", "websocket", "socket", "sock", "conn", "connection")
# Names that only code which runs a server uses.
_SERVERS = frozenset(("serve_forever", "run_app", "run_simple", "uvicorn", "waitress"))
_FRAMEWORKS = ("FastAPI", "Starlette", "Quart", "Flask", "Litestar", "Bottle")

_SIGNATURE_OPTIONS: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    import annotationlib

    # An annotation may name what is imported only for type checkers.
    _SIGNATURE_OPTIONS["annotation_format"] = annotationlib.Format.FORWARDREF


class Handler(NamedTuple):
    """A callable, where it was found, how it is called, and why."""

    call: Callable[..., Any]
    entry: str
    interface: str
    why: str
    is_django: bool = False

    def noting(self, remark: str) -> Handler:
        return self._replace(why=f"{self.why} ({remark})")


class Parameters:
    """The names of a callable's positional parameters."""

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            # A decorator's own signature comes first, since it may supply arguments itself.
            signature = inspect.signature(function, follow_wrapped=False, **_SIGNATURE_OPTIONS)
            if _is_variadic(signature):
                signature = inspect.signature(function, **_SIGNATURE_OPTIONS)
        except ValueError:  # Written in C.
            signature = inspect.signature(lambda *_: None)
        positional = [p for p in signature.parameters.values() if p.kind < p.VAR_POSITIONAL]
        self.names = [p.name for p in positional]
        self.required = [p.name for p in positional if p.default is p.empty]
        self.variadic = _is_variadic(signature)

    def accept(self, count: int) -> bool:
        return len(self.required) <= count and (self.variadic or count <= len(self.names))

    def __str__(self) -> str:
        return f"({', '.join(self.names)})"


def choose_name(module: ModuleType, entry: Entry) -> str:
    """Returns the first of the entry's names that can be called."""
    found = [name for name in entry.names if callable(getattr(module, name, None))]
    if found[:1] == ["main"] and found[1:] and _belongs_to(module.main, found[1], module):
        return found[1]
    handler = next((name for name in found if name in LAMBDA_NAMES), "")
    app = getattr(module, found[0]) if handler and found[0] in APP_NAMES else None
    if app is not None and _is_behind(app, getattr(module, handler)):
        return handler
    if found:
        return found[0]
    defined = [
        name
        for name, value in vars(module).items()
        if callable(value)
        and (getattr(value, "__module__", None) == module.__name__ or _framework(value))
    ]
    wanted = " or ".join(repr(name) for name in entry.names[:2])
    raise LoadError(
        "HandlerNotFound",
        f"{entry.file} has no function named {wanted}; "
        f"define it, or set the handler to {entry.module}.FUNCTION",
        f"{entry.file} defines: {listing(defined)}",
    )


def identify(call: Callable[..., Any], name: str, entry: Entry, interface: str) -> Handler:
    """Calls a factory, and then settles the interface, unless the function's spec has."""
    parameters = Parameters(call)
    if entry.arguments is not None or _is_factory(name, parameters, interface):
        call = _call_factory(call, name, parameters, entry)
        name, parameters = f"{name}()", Parameters(call)
    if interface:
        _check_arguments(name, parameters, interface)
        why = "spec.interface says so"
    else:
        interface, why = _infer(call, name, parameters, entry)
    return Handler(call, f"{entry.file}:{name}", interface, why, is_django(unwrap(call)))


def _check_arguments(name: str, parameters: Parameters, interface: str) -> None:
    arguments = ARGUMENTS[interface]
    if not parameters.accept(len(arguments)) and (interface != "function" or parameters.required):
        raise LoadError(
            "HandlerNotFound",
            f"the interface {interface} passes ({', '.join(arguments)}), which the handler "
            f"{name!r} cannot take; change the handler or spec.interface",
            f"{name} takes {parameters}",
        )


def looks_like_lambda(entry: Entry) -> bool:
    """Judges by the text, because libraries read Lambda's variables as they are imported."""
    name = entry.names[0]
    if len(entry.names) > 1:
        name = next(filter(entry.source.defines, entry.names), name)
    names = _without_options(*entry.source.parameters(name))
    return len(names) != 1 and bool(_lambda_evidence(name, names, entry))


def _infer(call: object, name: str, parameters: Parameters, entry: Entry) -> tuple[str, str]:
    required = parameters.required
    named_app = name in APP_NAMES[:2] or name.endswith("()")
    framework = _framework(call)
    takes = f"it takes {parameters}" if parameters.names else "it takes no arguments"
    why = f"it is a {framework} application" if framework else takes

    if parameters.variadic and not parameters.names:  # As middleware may.
        why = why if framework else f"it is named {name}"
        if named_app:
            return "asgi" if _is_async(call) else "wsgi", why
    if len(required) == 3 and (_is_async(call) or named_app or required[0] == "scope"):
        return "asgi", why
    if len(required) == 2 and required[1] == "start_response":
        return "wsgi", why
    passed = _without_options(parameters.names, len(required))
    if parameters.accept(2) and (evidence := _lambda_evidence(name, passed, entry)):
        return "lambda", evidence
    if len(required) < 2:
        if name.endswith("()") or _runs_a_server(call):  # It would be Ready, and answer nothing.
            raise LoadError(
                "HandlerNotFound",
                f"{entry.file}:{name} needs a server of its own; set spec.command to a command "
                "that listens on $PORT, or set the handler to a WSGI or ASGI application",
            )
        return "function", takes
    if len(required) == 2:
        if named_app or not inspect.isroutine(call):
            return "wsgi", why
        # Two parameters mean a WebSocket, unless something hints at Lambda.
        unasked = name == "handler" and entry.names[0] != name
        if _names_a_socket(required) or not (unasked or required[1].strip("_") in CONTEXT_NAMES):
            return "websocket", takes
        raise LoadError(
            "HandlerNotFound",
            f"the handler {name!r} takes two arguments, whose names do not tell how to call it; "
            "set spec.interface to lambda for (event, context), to websocket for (ws, clients), "
            "or to wsgi for (environ, start_response)",
            f"{name} takes {parameters}",
        )
    raise LoadError(
        "HandlerNotFound",
        f"the handler {name!r} needs {len(required)} arguments; it must take (), (context), "
        "(ws, clients) or (event, context), or be a WSGI or ASGI application",
    )


def _lambda_evidence(name: str, parameters: list[str], entry: Entry) -> str:
    first, second = map(_bare, (*parameters, "", "")[:2])
    if _names_a_socket([first, second]) or first in CONTEXT_NAMES:
        return ""
    if parameters[1:] and first in _EVENT_NAMES:
        return f"it takes ({', '.join(parameters)})"
    if name == "lambda_handler":
        return "it is named lambda_handler"
    if parameters[1:] and os.path.basename(entry.file) == "lambda_function.py":
        return "its file is named lambda_function.py"
    return ""


def _without_options(names: list[str], required: int) -> list[str]:
    """main(event, debug=False) is a plain function, whose default a context must not replace."""
    if required < 2 and names[1:] and _bare(names[1]).split("_")[-1] not in (*CONTEXT_NAMES, ""):
        return names[:1]
    return names


def _bare(parameter: str) -> str:
    return parameter.strip("_").removeprefix("lambda_")


def _is_behind(app: Callable[..., Any], handler: Callable[..., Any]) -> bool:
    """Reports whether app is meant to be reached through a Lambda handler."""
    from .asgi_servers import installed_server  # It imports this module.

    # Powertools' app takes events too, but the handler's checks and decorators must run first.
    if _takes_events(app):
        return True
    return _is_async(app) and _takes_events(handler) and not installed_server()  # As with Mangum.


def _takes_events(call: Callable[..., Any]) -> bool:
    return any(_bare(name) in _EVENT_NAMES for name in Parameters(call).names[:1])


def _names_a_socket(parameters: list[str]) -> bool:
    return parameters[0] in _SOCKET_NAMES or parameters[1] == "clients"


def _belongs_to(main: object, name: str, module: ModuleType) -> bool:
    """Reports whether main only starts a server for the application, or is one of its views."""
    if name not in (*APP_NAMES, *FACTORY_NAMES) or not inspect.isfunction(main):
        return False
    app, code = getattr(module, name), main.__code__
    # Anything else may be a proxy, such as Flask's current_app, whose attributes must not be read.
    if _framework(app) and _is_view(main, app):
        return True
    named = name in code.co_names or any(str(c).endswith(f":{name}") for c in code.co_consts)
    if not named or code.co_argcount:
        return False
    starts = not {"serve", *_SERVERS}.isdisjoint(code.co_names) or _calls_run_on(main, name)
    return starts and not _returns_a_value(main)


def _is_view(main: Callable[..., Any], app: object) -> bool:
    if any(getattr(route, "endpoint", None) is main for route in getattr(app, "routes", ())):
        return True
    # A function may have a Flask application with no other view, to be tried out with.
    views = [view for key, view in getattr(app, "view_functions", {}).items() if key != "static"]
    return main in views and (len(views) > 1 or bool(Parameters(main).required))


def _calls_run_on(main: Callable[..., Any], name: str) -> bool:
    """Finds app.run() and socketio.run(app), but not a job's subprocess.run or asyncio.run."""
    if "run" not in main.__code__.co_names:
        return False
    nodes, apps = _nodes(main), {name, f"{name}()"}
    for node in nodes:
        if isinstance(node, ast.Assign) and _subject(node.value) == name:
            apps.update(map(_subject, node.targets))
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "run":
            given = map(ast.unparse, (*node.args, *(keyword.value for keyword in node.keywords)))
            on_app = isinstance(node.func, ast.Attribute) and _subject(node.func.value) in apps
            if on_app or (ast.unparse(node.func) != "asyncio.run" and apps.intersection(given)):
                return True
    return False


def _subject(node: ast.expr) -> str:
    """Returns create_app for both create_app and create_app("live")."""
    return ast.unparse(node.func if isinstance(node, ast.Call) else node)


def _runs_a_server(main: object) -> bool:
    if not inspect.isfunction(main) or main.__code__.co_argcount:
        return False
    names = main.__code__.co_names
    if any(_calls_run_on(main, name) for name in names if name in _FRAMEWORKS):
        return True  # It makes the application too, so what it seems to return is its views'.
    return not _SERVERS.isdisjoint(names) and not _returns_a_value(main)


def _returns_a_value(function: Callable[..., Any]) -> bool:
    return any(isinstance(n, (ast.Return, ast.Yield)) and n.value for n in _nodes(function))


def _nodes(function: Callable[..., Any]) -> list[ast.AST]:
    text = inspect.getsource(function)
    # Dedenting would fail on a string with lines that are not indented.
    return list(ast.walk(ast.parse(f"if True:\n{text}" if text[0].isspace() else text)))


def _is_factory(name: str, parameters: Parameters, interface: str) -> bool:
    if interface in ("wsgi", "asgi") or (not interface and name in APP_NAMES[:2]):
        return name in FACTORY_NAMES or not (parameters.names or parameters.variadic)
    return not interface and name in FACTORY_NAMES


def _call_factory(
    factory: Callable[..., Any], name: str, parameters: Parameters, entry: Entry
) -> Callable[..., Any]:
    example = (
        f'set the handler to a call with literal arguments, such as {entry.module}:{name}("a")'
    )
    if entry.arguments is None and parameters.required:
        raise LoadError("HandlerNotFound", f"the factory {name!r} needs arguments; {example}")
    try:
        call = ast.parse(f"f({entry.arguments or ''})", mode="eval").body
        if not isinstance(call, ast.Call):
            raise ValueError
        arguments = [ast.literal_eval(node) for node in call.args]
        keywords = {str(node.arg): ast.literal_eval(node.value) for node in call.keywords}
    except (SyntaxError, ValueError):
        problem = "the handler's arguments cannot be read"
        raise LoadError("HandlerNotFound", f"{problem}; {example}") from None
    app: object = factory(*arguments, **keywords)
    if not callable(app):
        raise LoadError(
            "HandlerNotFound",
            f"{name}() returned {type(app).__name__}; return a WSGI or ASGI application from it, "
            "or set spec.interface to function to have it called for each request",
        )
    return app


def _framework(app: object) -> str:
    if is_django(app):
        return "Django"
    names = (kind.__name__ for kind in type(app).__mro__)
    return next((name for name in names if name in _FRAMEWORKS), "")


def _is_async(call: object) -> bool:
    return inspect.iscoroutinefunction(call) or inspect.iscoroutinefunction(type(call).__call__)


def _is_variadic(signature: inspect.Signature) -> bool:
    return any(p.kind == p.VAR_POSITIONAL for p in signature.parameters.values())
