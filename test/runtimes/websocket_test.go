package runtimes_test

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/coder/websocket"

	"simmer.dev/simmer/api"
)

var upgrade = []string{"Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="}

// withWebSockets returns img with the package that its loader needs for them.
func withWebSockets(t *testing.T, img image) image {
	if img.runtime == "python" {
		if err := exec.Command(flaskPython, "-c", "import simple_websocket").Run(); err != nil {
			t.Fatalf("%s has no simple-websocket; run the tests through make, or set SIMMER_TEST_FLASK_PYTHON", flaskPython)
		}
		return img
	}
	modules, err := filepath.Abs("../../runtimes/node_modules")
	must(t, err)
	if _, err := os.Stat(filepath.Join(modules, "ws")); err != nil {
		t.Fatalf("the package ws is missing; run npm ci in runtimes: %v", err)
	}
	img.env = []string{"NODE_PATH=" + modules}
	return img
}

type socket struct {
	*websocket.Conn
	t   testing.TB
	ctx context.Context
}

func (p *pod) openSocket() socket {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), waitTimeout)
	p.t.Cleanup(cancel)
	ws, _, err := websocket.Dial(ctx, "ws://"+p.address, &websocket.DialOptions{
		HTTPHeader: http.Header{"X-Simmer-Token": {token}, api.HeaderRequestID: {requestID}},
	})
	must(p.t, err)
	p.t.Cleanup(func() { _ = ws.CloseNow() }) // It may be closed already.
	return socket{ws, p.t, ctx}
}

func (s socket) say(text string) {
	s.t.Helper()
	must(s.t, s.Write(s.ctx, websocket.MessageText, []byte(text)))
}

func (s socket) hear(want string) {
	s.t.Helper()
	_, got, err := s.Read(s.ctx)
	must(s.t, err)
	equal(s.t, "the message", string(got), want)
}

func TestWebSocketFunctionGetsItsSocketAndTheOthers(t *testing.T) {
	forEach(t, []image{flask, node}, func(t *testing.T, img image) {
		p := serve(t, withWebSockets(t, img), map[string]files{
			"python": {"f.py": `def main(ws, clients):
    while not ws.closed:
        text = ws.receive()
        assert text != "throw", "from the function"
        for client in clients: client.send(text)`},
			"node": {"f.js": `module.exports = async (ws, clients) => ws.on("message", (data) => {
  if (String(data) === "throw") throw new Error("from the function");
  for (const client of clients) client.send(String(data));
})`},
		}[img.runtime], message{"concurrency": 1})

		first := p.openSocket()
		first.say("alone")
		first.hear("alone")
		second := p.openSocket()
		second.say("é")
		first.hear("é")
		second.hear("é")
		stranger := p.dial()
		stranger.write("GET / HTTP/1.1\r\nHost: pod\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		stranger.reply().is(http.StatusForbidden, "")

		second.say("throw")
		_, _, err := second.Read(second.ctx)
		equal(t, "the close status", websocket.CloseStatus(err), websocket.StatusInternalError)
		p.awaitLog("from the function")
		contains(t, "the log", p.log(), requestID)

		equal(t, "retired with a socket open", p.retire(0), false)
		p.terminate()
		first.say("draining")
		first.hear("draining")
		must(t, first.Close(websocket.StatusNormalClosure, ""))
		p.expectCleanExit()
	})
}

func TestFlaskAppCanAcceptAWebSocketItself(t *testing.T) {
	t.Parallel()
	p := serve(t, withWebSockets(t, flask), files{"app.py": `import flask, simple_websocket
app = flask.Flask(__name__)
@app.route("/", websocket=True)
def echo():
    ws = simple_websocket.Server(flask.request.environ)
    ws.send(ws.receive())
    ws.close()
    return ""`}, nil)
	s := p.openSocket()
	s.say("hello")
	s.hear("hello")
	_, _, err := s.Read(s.ctx)
	equal(t, "the close status", websocket.CloseStatus(err), websocket.StatusNormalClosure)
	eventually(t, "no call is left", func() bool { return p.retire(0) })
	lacks(t, "the log", p.log(), "failed")
}

func TestPythonWebSocketFunctionRefusesOtherRequests(t *testing.T) {
	t.Parallel()
	c := serve(t, withWebSockets(t, flask), files{"f.py": "def main(ws, clients): pass"}, nil).connect()
	contains(t, "the message", c.call("GET /", "").isError(http.StatusBadRequest, api.ReasonBadRequest), "only WebSocket")
	contains(t, "the message", c.call("GET /", "", upgrade[:2]...).isError(http.StatusBadRequest, api.ReasonBadRequest), "handshake")
}

func TestHTTPFunctionAnswersAnUpgradeAsAnyRequest(t *testing.T) {
	// An ASGI server takes every upgrade for a WebSocket.
	forEach(t, append([]image{perCall}, lasting...), func(t *testing.T, img image) {
		c := serveProbe(t, img, nil).connect()
		c.call("GET /", "", upgrade...).isOK()
		c.call("GET /", "").isOK()
	})
}

func TestNodeNamesTheMissingWebSocketPackage(t *testing.T) {
	t.Parallel()
	// The machine may have a global ws, so the function hides it.
	p := serve(t, node, files{"f.js": `const Module = require("module"), find = Module._findPath;
Module._findPath = (name, ...rest) => name !== "ws" && find(name, ...rest);
module.exports = (ws, clients) => {}`}, nil)
	contains(t, "the message", p.connect().call("GET /", "", upgrade...).isError(failure, api.ReasonModuleNotFound), "package ws")
	eventually(t, "no call is left", func() bool { return p.retire(0) })
}
