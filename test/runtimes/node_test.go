package runtimes_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
)

const (
	nodeJSON = "application/json; charset=utf-8"
	nodeText = "text/plain; charset=utf-8"
	anyBytes = "application/octet-stream"
)

func TestNodeResultsGetExpresssContentTypes(t *testing.T) {
	t.Parallel()
	checkResults(t, serve(t, node, files{"f.js": `const fs = require("fs"), { Readable } = require("stream");
module.exports = async (context) => eval("(" + context.request.body + ")")`}, nil), []result{
		{`{status: 201, body: "é"}`, 201, html, "é"},
		{`{status: 200, body: {a: 1}}`, 200, nodeJSON, `{"a":1}`},
		{`{status: 404}`, 404, "", ""},
		{`{status: 204, body: "x"}`, 204, "", ""},
		{`{body: "x", headers: {"content-type": "text/csv"}}`, 200, "text/csv; charset=utf-8", "x"},
		{`{status: 404, message: "x"}`, 404, nodeJSON, `{"status":404,"message":"x"}`},
		{`{status: "ok"}`, 200, nodeJSON, `{"status":"ok"}`},
		{`{title: "a", body: "b"}`, 200, nodeJSON, `{"title":"a","body":"b"}`},
		{`"x"`, 200, html, "x"},
		{`[1]`, 200, nodeJSON, "[1]"},
		{`0`, 200, nodeJSON, "0"},
		{`undefined`, 204, "", ""},
		{`new Uint8Array([255])`, 200, anyBytes, "\xff"},
		{`{status: 200, body: Readable.from(["a", "b"])}`, 200, anyBytes, "ab"},
		{`new Response("x", {status: 202, headers: {"Content-Type": "a/b"}})`, 202, "a/b", "x"},
		{`context.response.status(201).json("x")`, 201, nodeJSON, `"x"`},
		{`context.response.type("txt").set({A: 1}).send(context.response.get("a"))`, 200, nodeText, "1"},
		{`context.response.redirect("/é x%20")`, 302, nodeText, "Found. Redirecting to /%C3%A9%20x%20"},
		{`context.response.sendStatus(403)`, 403, nodeText, "Forbidden"},
		{`context.response.status(202), "x"`, 202, html, "x"},
		{`void Readable.from(["x"]).pipe(context.response)`, 200, "", "x"},
		{`void setTimeout((response) => response.end("late"), 1, context.response)`, 200, "", "late"},
		{`[context.request.hostname, context.request.is("json", "text/*")]`, 200, nodeJSON, `["example.com","text/*"]`},
		{`context.request instanceof require("http").IncomingMessage`, 200, nodeJSON, "true"},
		{`Promise.reject("forgotten"), new Promise((resolve) => setTimeout(resolve, 1, "x"))`, 200, html, "x"},
		{expression: `Promise.reject(null)`, status: failure},
		{expression: `context.response.set("Content-Length", 1).end("long")`, status: failure},
		{expression: `{big: 1n}`, status: failure},
		{expression: `fs.createReadStream("absent")`, status: failure},
		{expression: `context.response.status(42)`, status: failure},
		{expression: `new Promise(() => setTimeout(() => { throw new Error() }))`, status: failure},
	})
}

func TestNodeCallbackAnswersAsInFission(t *testing.T) {
	t.Parallel()
	checkResults(t, serve(t, node, files{"f.js": `module.exports = (context, callback) => {
  setTimeout(() => eval(context.request.body));
}`}, message{"concurrency": 1}), []result{
		{`callback(201, "x", {"Content-Type": "a/b"})`, 201, "a/b", "x"},
		{`callback(200, {a: 1})`, 200, nodeJSON, `{"a":1}`},
		{`callback(); context.response.send("own")`, 200, html, "own"},
		{`callback(200, "once"); callback(200, "twice")`, 200, html, "once"},
		{expression: `callback(new Error())`, status: failure},
		{expression: `throw new Error()`, status: failure},
		{expression: `Promise.reject(new Error())`, status: failure},
	})
}

func TestNodeStrayErrorSparesOtherCalls(t *testing.T) {
	t.Parallel()
	p := serve(t, node, files{"f.js": `const waiting = [];
setTimeout(() => { throw new Error("from the top") });
module.exports = ({ request }) => new Promise((resolve) => {
  if (request.path === "/throw") setTimeout(() => { throw new Error("from a timer") });
  else if (waiting.push(resolve) === 2) waiting.forEach((answer) => answer("ok"));
  console.log("entered");
})`}, nil)
	p.awaitLog("from the top")
	other := p.connect().send("GET /", "")
	p.awaitLog("entered")
	p.get("/throw").isError(failure, api.ReasonFunctionError)
	contains(t, "the log", p.log(), "request "+requestID+" failed", "from a timer")
	p.get("/").isOK()
	other.reply().isOK()
	equal(t, "retired with no call left", p.retire(0), true)
}

func TestNodeParsesBodiesUpToTheLimit(t *testing.T) {
	t.Parallel()
	source := files{"f.js": "module.exports = ({ request }) => [request.body, request.rawBody?.length]"}
	c := serve(t, node, source, message{"env": files{"BODY_PARSER_LIMIT": "1kb"}}).connect()
	const text = "Content-Type: text/plain"
	c.call("POST /", "a=1&a=%C3%A9", "Content-Type: application/x-www-form-urlencoded").is(200, `[{"a":["1","é"]},12]`)
	c.call("POST /", "\xe9", text+"; charset=latin1").is(200, `["é",1]`)
	c.call("POST /", "[1]", "Content-Type: application/cloudevents+json").is(200, `[[1],3]`)
	c.call("POST /", "", jsonType).is(200, `[{},null]`)
	c.call("POST /", "x", "Content-Type: multipart/form-data").is(200, `[{},null]`)
	c.call("POST /", compress(t, "x"), text, "Content-Encoding: gzip").is(200, `["x",1]`)
	c.call("POST /", "x", text, "Content-Encoding: gzip").isError(http.StatusBadRequest, api.ReasonBadRequest)
	c.call("POST /", "x", text+"; charset=none").isError(http.StatusUnsupportedMediaType, api.ReasonBadRequest)

	most := strings.Repeat("x", 1024)
	c.call("POST /", most, text).is(200, `["`+most+`",1024]`)
	tooLarge := func(r reply) {
		t.Helper()
		contains(t, "the message", r.isError(http.StatusRequestEntityTooLarge, api.ReasonBodyTooLarge), "BODY_PARSER_LIMIT", "streamBody")
	}
	tooLarge(c.call("POST /", most+"x", text))
	tooLarge(c.call("POST /", compress(t, most+"x"), text, "Content-Encoding: gzip"))
	c.send("POST /", "", text, "Transfer-Encoding: chunked").write(chunked(most, "x", most, ""))
	tooLarge(c.reply())
	c.call("POST /", "1", jsonType).is(200, "[1,1]")
}

func TestNodeStreamsABodyOnRequest(t *testing.T) {
	t.Parallel()
	c := serve(t, node, files{"f.js": "module.exports = ({ request }) => request; module.exports.streamBody = true"},
		message{"env": files{"BODY_PARSER_LIMIT": "1"}}).connect()
	c.send("POST /", "", jsonType, "Transfer-Encoding: chunked").write(chunked("one"))
	r := c.head().next("one")
	c.write(chunked("two", ""))
	r.rest().is(200, "two")
}

func TestNodeHandWrittenStreamEndsWithItsCaller(t *testing.T) {
	t.Parallel()
	p := serve(t, node, files{"f.js": `module.exports = async ({ request, response }) => {
  response.on("close", () => console.log("closed", request.method));
  response.writeHead(200, { "Content-Type": "text/event-stream" }).write("first");
  await new Promise(() => {});
}`}, message{"concurrency": 1, "timeoutMs": 100})
	c := p.connect()
	c.call("HEAD /", "").is(200, "")
	p.awaitLog("closed HEAD")
	c.send("GET /", "").head().next("first")
	must(t, c.CloseWrite())
	p.awaitLog("closed GET")
	p.connect().call("HEAD /", "").is(200, "")
	eventually(t, "the function that never returns is forgotten", func() bool { return p.retire(0) })
}

func TestNodeFinishesWorkAfterTheResponseBeforeItExits(t *testing.T) {
	t.Parallel()
	p := serve(t, node, files{"f.js": `module.exports = async ({ response }) => {
  response.send("ok");
  while (!require("fs").existsSync("gate")) await new Promise((resolve) => setTimeout(resolve, 2));
  console.log("work done");
}`}, nil)
	p.get("/").isOK()
	equal(t, "retired while it works", p.retire(0), false)
	p.terminate()
	p.get("/").isNotRun("retired")
	p.openGate()
	p.expectCleanExit()
	contains(t, "the log", p.log(), "work done")
}

func compress(t *testing.T, text string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return compressed.String()
}

func TestNodeStartsOnAnImageWhoseRootIsAnESPackage(t *testing.T) {
	t.Parallel()
	img := node
	img.above = files{"package.json": `{"type": "module"}`}
	serve(t, img, files{"f.js": `export default () => "ok"`}, nil).get("/").isOK()
}
