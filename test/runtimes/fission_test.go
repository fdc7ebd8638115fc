package runtimes_test

// What functions written for Fission's Python and Node.js environments rely on,
// beyond the results and callbacks in python_test.go and node_test.go.

import (
	"net/http"
	"testing"

	"github.com/coder/websocket"

	"simmer.dev/simmer/api"
)

func TestPythonFindsFissionsEntryPoints(t *testing.T) {
	const greet = "def greet():\n    return 'ok'\n"
	testLoads(t, plain, map[string]loadCase{
		"one file, any module":     {"app.api.greet", files{"hello.py": greet}},
		"one file, bare word":      {"greet", files{"hello.py": greet}},
		"main is a package":        {"", files{"main/__init__.py": pyOK, "six.py": pyWrong}},
		"bare word in the package": {"greet", files{"main/__init__.py": greet, "six.py": pyWrong}},
		"bare word, imported":      {"greet", files{"main.py": "from impl import greet", "impl.py": greet}},
		"main beside its own app":  {"", files{"app.py": pyOK + "app = lambda environ, start_response: 1 / 0"}},
	})
}

func TestNodeFindsFissionsEntryPoints(t *testing.T) {
	testLoads(t, node, map[string]loadCase{
		"one file, any name":        {"other", files{"hello.js": jsOK}},
		"one file, any name.export": {"other.greet", files{"hello.js": "exports.greet = () => 'ok'"}},
		"one module, any name":      {"other", files{"hello.mjs": esmOK}},
		"main.js among others":      {"", files{"main.js": jsOK, "a.js": jsWrong}},
		"js before mjs":             {"f", files{"f.js": jsOK, "f.mjs": jsWrong}},
	})
}

func TestFlaskFunctionLogsAndRendersAsInFission(t *testing.T) {
	t.Parallel()
	p := serve(t, flask, files{
		"main.py": `import logging, os
from flask import current_app, render_template, request
def main():
    current_app.logger.debug("from the app")
    logging.info("from the root")
    current_app.template_folder = os.path.join(os.path.dirname(__file__), "pages")
    upload = request.files["file"].read().decode()
    return render_template("t.html", id=request.headers["X-Fission-Params-Id"], upload=upload)`,
		"pages/t.html": "{{ id }} {{ upload }}",
	}, nil)
	p.connect().call("POST /", crlf("--b\nContent-Disposition: form-data; name=file; filename=f\n\n<text>\n--b--\n"),
		"Content-Type: multipart/form-data; boundary=b", "X-Fission-Params-Id: 7").is(http.StatusOK, "7 &lt;text&gt;")
	contains(t, "the log", p.log(), "from the app", "from the root")
}

func TestPythonWebSocketEndsAsInFission(t *testing.T) {
	t.Parallel()
	p := serve(t, withWebSockets(t, flask), files{"f.py": `def main(ws, clients):
    style = ws.receive()
    ws.send(ws.path)
    if style == "careful":
        while ws.receive() is not None: pass
        ws.close()
        try: ws.send("late")
        except EOFError: print("cleaned up")
    while style == "careless":
        text = ws.receive()
        for client in clients: client.send(text)
    while style == "deaf": ws.receive()`}, nil)
	sockets := map[string]socket{}
	for _, style := range []string{"careful", "careless", "deaf"} {
		sockets[style] = p.openSocket()
		sockets[style].say(style)
		sockets[style].hear("/")
	}
	for _, s := range sockets {
		must(t, s.Close(websocket.StatusNormalClosure, ""))
	}
	p.awaitLog("cleaned up")
	eventually(t, "no call is left", func() bool { return p.retire(0) })
	lacks(t, "the log", p.log(), "failed")
}

func TestWebSocketEchoKeepsTheKindOfMessage(t *testing.T) {
	forEach(t, []image{flask, node}, func(t *testing.T, img image) {
		s := serve(t, withWebSockets(t, img), map[string]files{
			"python": {"f.py": "def main(ws, clients):\n    while True: ws.send(ws.receive())"},
			"node":   {"f.js": `module.exports = async (ws, clients) => ws.on("message", (data) => ws.send(data))`},
		}[img.runtime], nil).openSocket()
		for _, kind := range []websocket.MessageType{websocket.MessageText, websocket.MessageBinary} {
			must(t, s.Write(s.ctx, kind, []byte("é")))
			got, data, err := s.Read(s.ctx)
			must(t, err)
			equal(t, "the echo", []any{got, string(data)}, []any{kind, "é"})
		}
	})
}

func TestNodeSetsCookiesAndSendsFilesAsExpressDoes(t *testing.T) {
	t.Parallel()
	p := serve(t, node, files{"f.js": "module.exports = ({ request, response }) => eval(request.body)", "public/a.css": "b {}"}, nil)
	checkResults(t, p, []result{
		{`response.sendFile(__dirname + "/public/a.css")`, 200, "text/css; charset=utf-8", "b {}"},
		{`response.sendFile("/a.css", {root: "public"})`, 200, anyValue, "b {}"},
		{`response.sendFile("../f.js", {root: "public"})`, 403, nodeText, "Forbidden"},
		{`response.sendFile("absent", {root: "public"})`, 404, nodeText, "Not Found"},
	})
	c := p.connect()
	const text = "Content-Type: text/plain"
	r := c.call("POST /", `response.cookie("a", "é;", {maxAge: 5000, httpOnly: true, sameSite: "Lax"}).clearCookie("b").end()`, text)
	equal(t, "the cookies", r.Header["Set-Cookie"], []string{
		"a=%C3%A9%3B; Max-Age=5; Path=/; HttpOnly; SameSite=Lax", "b=; Expires=Thu, 01 Jan 1970 00:00:00 GMT; Path=/",
	})
	c.call("POST /", `response.cookie("a", 1, {path: "/; Secure"})`, text).isError(failure, api.ReasonFunctionError)
}
