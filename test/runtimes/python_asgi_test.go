package runtimes_test

// The protocol tests call an ASGI probe too. These are about what only ASGI has, with FastAPI.

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/pythonapps"
)

const fastAPI = `import asyncio, contextlib, os
from fastapi import BackgroundTasks, FastAPI, Request, Response, WebSocket
from fastapi.responses import StreamingResponse

async def gate(then):
    print("waiting")
    while not os.path.exists("gate"): await asyncio.sleep(0.002)
    print(then)

@contextlib.asynccontextmanager
async def lifespan(app):
    yield {"word": "ok"}
    print("step: shut down")

app = FastAPI(lifespan=lifespan)

@app.get("/")
def main(request: Request): return Response(request.state.word)

@app.get("/headers")
def headers(request: Request): return sorted(request.headers) + [request.url.scheme, *request.scope["state"]]

@app.get("/throw")
def throw(): raise RuntimeError("secret exception text")

@app.get("/own-error")
def own_error(): return Response("Internal Server Error", 500)

@app.get("/bad-header")
def bad_header(): return Response(headers={"A": "a\nb"})

@app.get("/wait")
async def wait(): await gate("step: answered")

@app.get("/background")
def background(tasks: BackgroundTasks):
    tasks.add_task(gate, "step: worked")
    return Response("ok")

@app.get("/quiet")
def quiet():
    async def stream():
        try:
            yield "first"
            await asyncio.Event().wait()
        finally:
            print("stream closed")
    return StreamingResponse(stream())

@app.websocket("/")
async def echo(socket: WebSocket):
    await socket.accept()
    async for text in socket.iter_text():
        assert text != "throw", "from the socket"
        await socket.send_text(text)
`

// sitePackages returns the folder that holds the packages of frameworks.
func sitePackages(t *testing.T) string {
	found, _ := filepath.Glob(filepath.Join(pythonapps.Environment(), "lib/python3.*/site-packages")) // The pattern is valid.
	if len(found) == 0 {
		t.Fatal("the Python frameworks are missing; run test/tools/install apps")
	}
	return found[0]
}

// without returns frameworks with some packages hidden.
func without(t *testing.T, hidden ...string) image {
	packages, own := sitePackages(t), t.TempDir()
	entries, err := os.ReadDir(packages)
	must(t, err)
	for _, entry := range entries {
		if !slices.Contains(hidden, entry.Name()) {
			must(t, os.Symlink(filepath.Join(packages, entry.Name()), filepath.Join(own, entry.Name())))
		}
	}
	return image{name: "without " + hidden[0], runtime: "python", interpreter: []string{pythonapps.Python(), "-S"}, env: []string{"PYTHONPATH=" + own}}
}

func TestFastAPIGetsTheWholeProtocol(t *testing.T) {
	// Without these, uvicorn uses h11 and wsproto.
	forEach(t, []image{frameworks, without(t, "httptools", "websockets")}, func(t *testing.T, img image) {
		p := start(t, img)
		p.load(files{"main.py": fastAPI}, message{"concurrency": 1})
		equal(t, "the entry", p.expectLoaded(), "main.py:app, with the interface asgi, because it is a FastAPI application")
		equal(t, "lines logged by a load", strings.Count(p.log(), "\n"), 1)
		c := p.connect()
		c.call("GET /headers", "", "X-Simmer-Params: a=b", "X-Forwarded-Proto: https").
			is(http.StatusOK, `["host","x-fission-request-id","x-forwarded-proto","https","word"]`)
		c.call("GET /throw", "").isError(failure, api.ReasonFunctionError)
		p.awaitLog("[" + requestID + "] RuntimeError: secret exception text")
		c.call("GET /own-error", "").is(failure, "Internal Server Error")
		c.challenge().is(http.StatusNoContent, "")
		c.write("GET / HTTP/1.1\r\nHost: pod\r\nX-Simmer-Token: other\r\n\r\n")
		c.reply().is(http.StatusForbidden, "")
		p.get("/bad-header").isError(failure, api.ReasonFunctionError)

		stream := p.connect()
		stream.send("GET /quiet", "").head().next("first")
		p.connect().call("GET /", "", upgrade...).isNotRun("full")
		must(t, stream.CloseWrite())
		p.awaitLog("stream closed")
		stream.expectClosed()

		first, second := p.openSocket(), p.openSocket()
		p.get("/").isOK()
		second.say("throw")
		_, _, err := second.Read(second.ctx)
		equal(t, "the close status", websocket.CloseStatus(err), websocket.StatusInternalError)
		equal(t, "retired with a socket open", p.retire(0), false)

		abandoned := p.connect().send("GET /wait", "")
		p.awaitLog("waiting")
		must(t, abandoned.CloseWrite())
		p.get("/").isNotRun("full")
		p.openGate()
		abandoned.expectClosed()
		p.get("/").isOK()

		p.terminate()
		first.say("draining")
		first.hear("draining")
		must(t, first.Close(websocket.StatusNormalClosure, ""))
		p.expectCleanExit()
		contains(t, "the log", p.log(), "step: shut down")
		lacks(t, "the log", p.log(), "ASGI callable")
	})
}

func TestBackgroundTaskKeepsTheInstanceButNotTheSlot(t *testing.T) {
	t.Parallel()
	p := serve(t, frameworks, files{"main.py": fastAPI}, message{"concurrency": 1})
	c := p.connect()
	c.call("GET /background", "").isOK()
	p.get("/").isOK()
	c.call("GET /bad-header", "").isError(failure, api.ReasonFunctionError)
	c.expectClosed() // The task does not hold its connection open.
	equal(t, "retired under a task", p.retire(0), false)
	p.terminate()
	p.openGate()
	p.expectCleanExit()
	contains(t, "the log", p.log(), "["+requestID+"] step: worked\nstep: shut down\n")
}

func TestEndlessBackgroundTaskIsForgotten(t *testing.T) {
	t.Parallel()
	p := serve(t, frameworks, files{"main.py": fastAPI}, message{"timeoutMs": 1000})
	p.get("/background").isOK()
	p.awaitLog("may now stop under it")
	p.get("/").isOK()
	eventually(t, "it retires", func() bool { return p.retire(0) })
}

func TestLifespanThatFailsFailsTheLoad(t *testing.T) {
	t.Parallel()
	p := start(t, frameworks)
	p.load(files{"main.py": `import contextlib, starlette.applications
@contextlib.asynccontextmanager
async def lifespan(app):
    raise KeyError("secret")
    yield
app = starlette.applications.Starlette(lifespan=lifespan)`}, message{"confidential": true})
	got := p.outcome()
	contains(t, "the summary", got["summary"].(string), "main.py:4 raised KeyError", "starting")
	contains(t, "the detail", got["detail"].(string), "secret")
	lacks(t, "the log", p.log(), "secret")
}

func TestAnotherASGIServerRunsAsAProgram(t *testing.T) {
	t.Parallel()
	p := start(t, without(t, "uvicorn"))
	p.load(files{"shop/__init__.py": `from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
def create_app(): return Starlette(routes=[Route("/a", lambda request: Response(request.url_for("a").path), name="a")])`,
		"main.py": "from shop import create_app\ndef lambda_handler(event, context): pass"}, nil)
	contains(t, "the entry", p.expectLoaded(), "main.py:create_app() under hypercorn")
	t.Cleanup(func() { p.terminate(); p.expectCleanExit() })
	p.connect().call("GET /a", "", "X-Forwarded-Prefix: /shop").is(http.StatusOK, "/shop/a")
	p.connect().call("GET /shop/a", "", "X-Simmer-Kept-Prefix: /shop").is(http.StatusOK, "/shop/a")
}
