package runtimes_test

// The loader's protocol, as it holds for an app that writes Node's own response.

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"simmer.dev/simmer/api"
)

const (
	underShop = api.HeaderForwardedPrefix + ": /shop"
	// evalServer runs the expression in each request's header X-Do.
	evalServer = `const http = require("http");
const server = http.createServer((req, res) => eval(req.headers["x-do"] ?? "res.end('ok')")).listen(3000);`
)

func (c *conn) do(expression string, headers ...string) *conn {
	c.t.Helper()
	return c.send("GET /", "", append(headers, "X-Do: "+expression)...)
}

func TestNodeAppKeepsTheLoadersProtocol(t *testing.T) {
	t.Parallel()
	p := serve(t, node, files{"f.js": evalServer}, message{"concurrency": 1})
	c := p.connect()
	c.do(`res.end([Object.getPrototypeOf(req) === http.IncomingMessage.prototype, Object.getPrototypeOf(res) === http.ServerResponse.prototype,`+
		`req.socket.server === server, server.listening, /simmer[-]/i.test(req.rawHeaders + Object.keys(req.headers))].join())`, "X-Simmer-Params: a=b").
		reply().is(http.StatusOK, "true,true,true,true,false")
	c.call("POST /", "{not JSON", jsonType, "X-Do: req.pipe(res)").is(http.StatusOK, "{not JSON")
	c.call("GET /", "", upgrade...).isOK()

	// The slot is free by the last byte, however late the end is.
	c.do(`res.writeHead(200, {"Content-Length": 2}).write("ok"); globalThis.held = res`).reply().isOK()
	p.connect().do(`held.end(); res.end("ok")`).reply().isOK()

	for _, fault := range []string{`null.a`, `setTimeout(() => null.a)`, `Promise.reject(1)`, `req.resume().on("end", () => null.a)`} {
		c.do(fault).reply().isError(failure, api.ReasonFunctionError)
	}

	poll := p.connect().do(`console.log("polling"); res.on("close", () => console.log("left"))`)
	p.awaitLog("[" + requestID + "] polling")
	p.get("/").isNotRun("full")
	must(t, poll.CloseWrite())
	p.awaitLog("[" + requestID + "] left")
	p.get("/").isOK()
}

func TestNodeAppThatOutlastsItsTimeoutIsStuck(t *testing.T) {
	t.Parallel()
	p := serve(t, node, files{"f.js": evalServer}, message{"timeoutMs": 50})
	c := p.connect().do(`setTimeout(console.log, 50, "timed out")`)
	p.awaitLog("timed out")
	must(t, c.CloseWrite())
	p.expect(message{"type": "retired", "cause": "stuck"})
}

func TestNodeAppOpensNoPortAndShutsDownAfterItsLastCall(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	p := serve(t, node, files{"f.js": strings.Replace(evalServer, "3000", fmt.Sprint(taken.Addr().(*net.TCPAddr).Port, `, "127.0.0.1"`), 1) + `
setTimeout(() => {
  process.on("SIGTERM", () => server.close((error) => { console.log("closed", error, answered); process.exit() }));
  console.log("handling signals");
}, 20);
let answered = false;`}, nil)
	p.awaitLog("handling signals")
	c := p.connect().do(`console.log("entered"); const t = setInterval(() => require("fs").existsSync("gate") && (clearInterval(t), answered = true, res.end("ok")), 2)`)
	p.awaitLog("entered")
	p.terminate()
	p.get("/").isNotRun("retired")
	p.openGate()
	c.reply().isOK()
	p.expectCleanExit()
	contains(t, "the log", p.log(), "closed undefined true")
}

func TestNodeFunctionsOwnServerReallyListens(t *testing.T) {
	t.Parallel()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()
	serve(t, node, files{"f.js": fmt.Sprintf(`require("http").createServer((req, res) => res.end("ok")).listen(%d, "127.0.0.1");
module.exports = () => fetch("http://127.0.0.1:%[1]d")`, port)}, nil).get("/").isOK()
}

func TestNodeAppsWebSocketsGiveUpTheirSlots(t *testing.T) {
	t.Parallel()
	p := serve(t, withWebSockets(t, node), files{"f.js": evalServer + `
new (require("ws").Server)({ server }).on("connection", (ws, req) => ws.on("message", (data) => {
  console.log("heard", req.headers["x-simmer-token"]);
  ws.send(eval(String(data)));
}))`}, message{"concurrency": 1})
	first, second := p.openSocket(), p.openSocket()
	first.say("'é'")
	first.hear("é")
	p.awaitLog("[" + requestID + "] heard undefined")
	second.say("null.a")
	if _, _, err := second.Read(second.ctx); err == nil {
		t.Error("a socket whose listener threw is still open")
	}
	p.get("/").isOK()
	equal(t, "retired with a socket open", p.retire(0), false)
	must(t, first.Close(websocket.StatusNormalClosure, ""))
	eventually(t, "no call is left", func() bool { return p.retire(0) })
}

func TestNodeAppsRedirectsStayUnderItsPrefix(t *testing.T) {
	t.Parallel()
	p := serve(t, node, files{"f.js": evalServer}, nil)
	c := p.connect()
	for location, want := range map[string]string{
		"/login?a=b": "/shop/login?a=b", "/shopping": "/shop/shopping", "/shop/cart": "/shop/cart", "/shop": "/shop",
		"next": "next", "//example.com/a": "//example.com/a", "http://example.com/a": "http://example.com/a",
	} {
		r := c.do(`res.writeHead(302, {location: "`+location+`"}).end()`, underShop).reply()
		equal(t, "the redirect to "+location, r.Header.Get("Location"), want)
	}
	c.do(`res.writeHead(404).end(req.url + req.baseUrl)`, api.HeaderKeptPrefix+": /shop").reply().is(http.StatusNotFound, "/undefined")
	p.awaitLog("with keepPrefix its routes must begin with /shop")
}

func TestNodeHandlerThatUsesExpresssHelpersGetsThem(t *testing.T) {
	t.Parallel()
	serve(t, node, files{"f.js": "exports.greet = (req, res) => res.status(201).json([req.query.q, req.body])"}, message{"handler": "greet"}).
		connect().call("POST /?q=a", "1", jsonType).is(http.StatusCreated, `["a",1]`)
}

func TestNodeFetchHandlerStreamsBothWays(t *testing.T) {
	t.Parallel()
	p := serve(t, node, files{"f.js": `module.exports = { text: "ok", fetch(request, env, context) {
  return eval(request.headers.get("x-do") ?? "new Response(this.text)");
} }`}, message{"concurrency": 1, "env": files{"COLOUR": "red"}})
	c := p.connect()
	c.call("GET /a?b", "", "X-Forwarded-Proto: https", "X-Do: new Response(request.url + env.COLOUR)").is(http.StatusOK, "https://example.com/a?bred")
	r := c.do(`new Response(null, {status: 204, headers: [["Set-Cookie", "a=1"], ["Set-Cookie", "b=2"]]})`).reply()
	equal(t, "the cookies", r.Header["Set-Cookie"], []string{"a=1", "b=2"})
	r = c.do(`Response.redirect(new URL("/login", request.url))`, underShop).reply()
	equal(t, "the redirect", r.Header.Get("Location"), "http://example.com/shop/login")
	c.do(`"no response"`).reply().isError(failure, api.ReasonFunctionError)

	r = c.send("POST /", "", "Transfer-Encoding: chunked", "X-Do: new Response(request.body)").head()
	c.write(chunked("one"))
	r.next("one")
	c.write(chunked("two", ""))
	r.rest().is(http.StatusOK, "two")

	// What is left of a body must not stall the connection.
	large := strings.Repeat("x", 8<<20)
	c.call("POST /", large, `X-Do: request.body.getReader().read().then(() => new Response("ok"))`).isOK()
	c.call("POST /", large).isOK()

	c.do(`new Response(new ReadableStream({ cancel: () => console.log("cancelled") }))`).head()
	must(t, c.CloseWrite())
	p.awaitLog("cancelled")
	c = p.connect().do(`console.log("waiting"), require("timers/promises").setTimeout(1e6, 0, { signal: request.signal }).finally(() => console.log("aborted"))`)
	p.awaitLog("waiting")
	must(t, c.CloseWrite())
	p.awaitLog("aborted")

	c = p.connect()
	r = c.do(`new Response(new ReadableStream({ start: (c) => setTimeout(() => c.error(new Error("broken")), 20) }))`).head()
	if _, err := io.ReadAll(r.Body); r.StatusCode == http.StatusOK && err == nil {
		t.Error("a stream that failed seems complete")
	}

	p.connect().do(`context.waitUntil(new Promise((resolve) => setInterval(() => require("fs").existsSync("gate") && resolve(), 2))), new Response("ok")`).reply().isOK()
	equal(t, "retired with work in the background", p.retire(0), false)
	p.openGate()
	eventually(t, "no call is left", func() bool { return p.retire(0) })
}
