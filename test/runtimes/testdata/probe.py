"""The function that the protocol tests call. probe.js answers the same paths alike."""

import os
import sys
import time
import types


def wait_for(gate):
    while not os.path.exists(gate):
        time.sleep(0.002)


def ticks():
    try:
        while True:
            yield "tick\n"
            time.sleep(0.005)
    finally:
        print("stream closed")


def events(then):
    yield "first\n"
    wait_for("gate")
    yield then()


def fail():
    raise RuntimeError("secret exception text")


def main(context):
    path = context.path
    print("entered", path)
    if path == "/wait":
        wait_for("gate")
    if path == "/spin":
        while True:
            pass
    if path == "/throw":
        fail()
    if path == "/echo":
        return context.body
    if path == "/json":
        return {"got": context.json}
    if path == "/large":
        return b"x" * (32 << 20)
    if path == "/events":
        return events(lambda: "second\n")
    if path == "/broken-stream":
        return events(fail)
    if path == "/ticks":
        return ticks()
    if path == "/sized-stream":
        return iter(["o", "k"]), {"Content-Length": "2"}
    if path == "/short-stream":
        return iter(["o", "k"]), {"Content-Length": "3"}
    if path == "/headers":
        return "ok", {"Set-Cookie": ["a=1", "b=2"], "X-Text": context.query["text"]}
    if path == "/environment":
        print("to stderr", file=sys.stderr)
        with open("data.txt") as file:
            return f"{GREETING} {file.read()}"
    if path.startswith("/inspect"):
        return {
            "method": context.method,
            "params": context.params,
            "q": context.query.get("q"),
            "headers": context.headers,
        }
    return "ok"


async def asgi(scope, receive, send):
    """Answers as main does, with no framework."""
    import asyncio

    assert scope["type"] == "http"
    request = types.SimpleNamespace(path=scope["path"], body=b"")
    more = request.path == "/echo"
    while more:
        event = await receive()
        if event["type"] == "http.disconnect":
            return
        request.body += event["body"]
        more = event["more_body"]

    async def disconnect():
        while (await receive())["type"] != "http.disconnect":
            pass

    result = await asyncio.to_thread(main, request)
    body, headers = result if isinstance(result, tuple) else (result, {})
    body = body.encode() if isinstance(body, str) else body
    if isinstance(body, bytes):
        body, headers = iter([body]), {"Content-Length": str(len(body))}
    headers = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    left = asyncio.ensure_future(disconnect())
    while not left.done() and (piece := await asyncio.to_thread(next, body, None)):
        piece = piece.encode() if isinstance(piece, str) else piece
        await send({"type": "http.response.body", "body": piece, "more_body": True})
    await send({"type": "http.response.body"})
    getattr(body, "close", lambda: None)()


GREETING = os.environ.get("GREETING")
