"""The function that the protocol tests call. probe.js answers the same paths alike."""

import os
import sys
import time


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


GREETING = os.environ.get("GREETING")
