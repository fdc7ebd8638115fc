package runtimes_test

import (
	"net/http"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
)

const (
	html     = "text/html; charset=utf-8"
	failure  = http.StatusInternalServerError
	anyValue = "*"
)

// A result is an expression that a function returns, and the response it must become.
type result struct {
	expression  string
	status      int
	contentType string
	body        string
}

// checkResults calls a function that evaluates the request's body.
func checkResults(t *testing.T, p *pod, results []result) {
	c := p.connect()
	for _, want := range results {
		r := c.call("POST /", want.expression, "Content-Type: text/plain")
		if want.status == failure {
			r.isError(failure, api.ReasonFunctionError)
			continue
		}
		got := result{want.expression, r.StatusCode, r.Header.Get("Content-Type"), r.body}
		if want.contentType == anyValue {
			got.contentType = anyValue
		}
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestPythonResultsAreFlasksWithOrWithoutIt(t *testing.T) {
	forEach(t, pythons, func(t *testing.T, img image) {
		checkResults(t, serve(t, img, files{"f.py": `import asyncio, datetime, decimal, sys
async def later(f): await asyncio.sleep(0); return f()
async def pieces(): yield 'a'; yield b'b'
def main(context): return eval(context.body, {**globals(), "context": context})`}, nil), []result{
			{`"é"`, 200, html, "é"},
			{`""`, 200, html, ""},
			{`b"\xff"`, 200, html, "\xff"},
			{`None`, 204, anyValue, ""},
			{`None, 202`, 202, html, ""},
			{`{"b": 1, "a": "é"}`, 200, "application/json", `{"a":"\u00e9","b":1}` + "\n"},
			{`[datetime.date(2020, 1, 2), decimal.Decimal("1.50")]`, 200, "application/json", `["Thu, 02 Jan 2020 00:00:00 GMT","1.50"]` + "\n"},
			{`"x", 404`, 404, html, "x"},
			{`"x", "299 Fine"`, 299, html, "x"},
			{`"x", 204`, 204, anyValue, ""},
			{`"x", {"content-type": "text/csv"}`, 200, "text/csv", "x"},
			{`"x", 201, [("Content-Type", "a/b"), ("Transfer-Encoding", "chunked")]`, 201, "a/b", "x"},
			{`(x for x in ["a", "", b"b"]), 201`, 201, html, "ab"},
			{`iter([])`, 200, html, ""},
			{`later(lambda: context.method)`, 200, html, "POST"},
			{`pieces()`, 200, html, "ab"},
			{expression: `42`, status: failure},
			{expression: `1, 2, 3, 4`, status: failure},
			{expression: `(1 / 0 for _ in "x")`, status: failure},
			{expression: `iter([1])`, status: failure},
			{expression: `iter(["long"]), {"Content-Length": "1"}`, status: failure},
			{expression: `sys.exit(1)`, status: failure},
			{expression: `later(sys.exit)`, status: failure},
			{`later(lambda: "alive")`, 200, html, "alive"},
		})
	})
}

func TestPythonContextDescribesTheRequest(t *testing.T) {
	forEach(t, pythons, func(t *testing.T, img image) {
		c := serve(t, img, files{"f.py": `async def main(context):
    query = context.query
    return f"{context.path} {query['a']} {query.getlist('a')} {context.headers['HOST']} {context.event_type} {context.json}"`}, nil).connect()
		c.call("GET /%C3%A9?a=1&a=é", "").is(200, "/é 1 ['1', 'é'] example.com None None")
		c.call("GET /%E9?a=%E9", "").is(200, "/\ufffd \ufffd ['\ufffd'] example.com None None")
		c.call("POST /?a=", "[1]", "Ce-Type: created").is(200, "/  [''] example.com created [1]")
		c.call("POST /?a=", "", "X-Kubernetes-Event-Type: ADDED").is(200, "/  [''] example.com ADDED None")
	})
}

func TestPythonStreamsARequestAsItArrives(t *testing.T) {
	forEach(t, pythons, func(t *testing.T, img image) {
		c := serve(t, img, files{"f.py": "def main(context): yield from context.stream"}, nil).connect()
		c.send("POST /", "", "Transfer-Encoding: chunked").write(chunked("one\n"))
		r := c.head().next("one\n")
		c.write(chunked("two\n", ""))
		r.rest().is(200, "two\n")
	})
}

func TestFlaskSurroundsTheFunction(t *testing.T) {
	t.Parallel()
	p := serve(t, flask, files{
		"f.py": `import flask
from flask import abort, current_app, g, render_template, request
current_app.config["NAME"] = "set at import"
current_app.before_request(lambda: setattr(g, "hook", "ran"))
current_app.add_url_rule("/own", "own", lambda: "own route")
async def method(): return request.method
def main(): return eval(request.args.get("e") or request.get_data())`,
		"templates/t.html": "<b>{{ name }}</b>",
		"static/a.css":     "b {}",
	}, nil)
	checkResults(t, p, []result{
		{`current_app.config["NAME"] + " " + g.hook`, 200, html, "set at import ran"},
		{`render_template("t.html", name="<")`, 200, html, "<b>&lt;</b>"},
		{`flask.Response("x", 202, mimetype="a/b")`, 202, "a/b", "x"},
		{`abort(flask.Response("no", 403))`, 403, html, "no"},
		{`(request.host for _ in "x")`, 200, html, "example.com"},
		{`method()`, 200, html, "POST"},
		{`current_app.logger.info("noted")`, 204, anyValue, ""},
	})
	contains(t, "the log", p.log(), "noted")
	equal(t, "the status of abort", p.get("/?e=abort(404)").StatusCode, 404)
	p.get("/static/a.css").is(200, "b {}")
	p.get("/static/absent?e=request.path").is(200, "/static/absent")
	p.get("/own").is(200, "own route")
	c := p.connect()
	c.call("OPTIONS /a//b/?e=request.path", "").is(200, "/a//b/")
	c.call("PATCH /?e=request.form['a']", "a=1", "Content-Type: application/x-www-form-urlencoded").is(200, "1")
	headers := c.call("GET /?e=str(request.headers)", "", "X-Simmer-Params: a=b", "X_Fission_Request_Id: other").body
	equal(t, "the headers", strings.Fields(headers), []string{"Host:", "example.com", "X-Fission-Request-Id:", requestID})
}

func TestFlaskAppKeepsItsRoutesAndErrorHandlers(t *testing.T) {
	t.Parallel()
	const app = `import flask
app = flask.Flask(__name__)
app.get("/divide/<int:n>")(lambda n: str(6 // n))
`
	p := serve(t, flask, files{"app.py": app}, nil)
	p.get("/divide/2").is(200, "3")
	equal(t, "the status", p.get("/").StatusCode, 404)
	p.get("/divide/0").isError(failure, api.ReasonFunctionError)

	p = serve(t, flask, files{"app.py": app + "app.errorhandler(500)(lambda _: ('sorry', 500))"}, nil)
	p.get("/divide/0").is(failure, "sorry")
}

func TestServerSatisfiesTheWSGIValidator(t *testing.T) {
	t.Parallel()
	p := serve(t, plain, files{"f.py": `from wsgiref.validate import validator
@validator
def app(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])(b"written ")
    yield environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))`}, nil)
	c := p.connect()
	for range 2 {
		c.call("POST /", "read").is(200, "written read")
	}
	equal(t, "lines in the log", strings.Count(p.log(), "\n"), 1)
}

func TestPythonGeneratorThatCannotBeClosedIsStuck(t *testing.T) {
	t.Parallel()
	p := serveProbe(t, plain, message{"timeoutMs": 100})
	c := p.connect()
	c.send("GET /events", "").head().next("first\n")
	must(t, c.CloseWrite())
	p.expect(message{"type": "retired", "cause": "stuck"})
}

func TestPythonFunctionCanStopItsOwnWorkers(t *testing.T) {
	t.Parallel()
	serve(t, plain, files{"f.py": `import multiprocessing, signal
fork = multiprocessing.get_context("fork")
def main():
    started = fork.Event()
    worker = fork.Process(target=lambda: (started.set(), signal.pause()))
    worker.start(); started.wait(); worker.terminate(); worker.join()
    for _ in range(20):  # These are stopped before they have run.
        worker = fork.Process(target=signal.pause)
        worker.start(); worker.terminate(); worker.join()
    return "ok"`}, nil).get("/").isOK()
}
