package runtimes_test

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"simmer.dev/simmer/api"
)

var marking = []image{plain, flask, node, perCall}

// sendAs is send for a GET with a request ID of its own.
func (c *conn) sendAs(id string) *conn {
	c.t.Helper()
	c.method = "GET"
	c.write(fmt.Sprintf("GET /%s HTTP/1.1\r\nHost: pod\r\nX-Simmer-Token: %s\r\n%s: %[1]s\r\n\r\n", id, token, api.HeaderRequestID))
	return c
}

// linesAfterLoad returns the log from the line after the one that names the function.
func (p *pod) linesAfterLoad() []string {
	p.t.Helper()
	_, after, found := strings.Cut(p.log(), "simmer: loaded team/hello revision r1 from ")
	equal(p.t, "whether the log names the function", found, true)
	return strings.Split(strings.TrimSuffix(after, "\n"), "\n")[1:]
}

func TestEachLineOfACallHasItsRequestID(t *testing.T) {
	sources := map[string]files{
		"python": {"main.py": `
import asyncio, json, logging, sys
logging.basicConfig(format="%(message)s")
print("at import")
async def main():
    print("one", "é", end="\n\n")
    logging.warning("two\nthree")
    json.dump({"n": 12345678901234567890}, sys.stdout)
    await asyncio.to_thread(print, '\n{}\n{"requestId":"own"}\n{not json}\n[1]')
    assert (sys.stdout.fileno(), sys.stderr.buffer.fileno(), sys.stdout.isatty()) == (1, 2, False)
    sys.stdout.reconfigure(line_buffering=True)
    assert sys.stdout.buffer.write(bytearray(b"\0\1\n")) == 3
    print("no", end="", flush=True)
    print(" end", end="")
    return "ok"
`},
		"node": {"main.js": `
console.log("at import");
module.exports = async () => {
  console.log("one", "é\n");
  console.error("two\nthree");
  process.stdout.write('{"n": ');
  await new Promise((done) => process.stdout.write("12345678901234567890}", done));
  await new Promise((done) => setTimeout(() => done(console.info('\n{}\n{"requestId":"own"}\n{not json}\n[1]'))));
  require("node:assert").equal(process.stdout.fd, 1);
  process.stdout.write(new Uint8Array([9, 0, 1]).subarray(1));
  process.stdout.write("0a", "hex");
  process.stdout.write("no end");
  return "ok";
};`},
		"exec": {"main.sh": `
printf '\nok'
exec >/dev/stderr
printf 'one é\n\ntwo\nthree\n{"n": '
printf '12345678901234567890}\n{}\n{"requestId":"own"}\n{not json}\n[1]\n\0\1\nno end'
`},
	}
	forEach(t, marking, func(t *testing.T, img image) {
		p := serve(t, img, sources[img.runtime], nil)
		p.connect().sendAs("a").reply().isOK()
		p.awaitLog("no end\n")
		equal(t, "the log", p.linesAfterLoad(), []string{
			"[a] one é", "[a] ", "[a] two", "[a] three",
			`{"requestId":"a","n": 12345678901234567890}`, `{"requestId":"a"}`, `{"requestId":"own"}`, "[a] {not json}", "[a] [1]",
			"[a] \x00\x01", "[a] no end",
		})
		equal(t, "whether the import's line is as it was", strings.HasPrefix(p.log(), "at import\n"), img.runtime != "exec")
	})
}

func TestLinesOfConcurrentCallsDoNotMix(t *testing.T) {
	sources := map[string]files{
		"python": {"main.py": `
import os, time
def main(context):
    print("waiting\n" + context.path, end="")
    while not os.path.exists("gate"):
        time.sleep(0.002)
    print(context.path * 50000)
    return "ok"
`},
		"node": {"main.js": `
module.exports = async ({ request }) => {
  process.stdout.write("waiting\n" + request.path);
  while (!require("node:fs").existsSync("gate")) await require("node:timers/promises").setTimeout(2);
  console.log(request.path.repeat(50000));
  return "ok";
};`},
		"exec": {"main.sh": `
printf 'waiting\n%s' "$PATH_INFO" >&2
until [ -e gate ]; do sleep 0.01; done
yes "$PATH_INFO" | head -n 50000 | tr -d '\n' >&2
printf '\nok'
`},
	}
	forEach(t, marking, func(t *testing.T, img image) {
		p := serve(t, img, sources[img.runtime], nil)
		var calls []*conn
		var want []string
		for _, id := range []string{"a", "b", "c"} {
			calls = append(calls, p.connect().sendAs(id))
			p.awaitLog("[" + id + "] waiting\n")
			want = append(want, "["+id+"] "+strings.Repeat("/"+id, 50001), "["+id+"] waiting")
		}
		p.openGate()
		for _, call := range calls {
			call.reply().isOK()
		}
		eventually(t, "the log has each call's lines, whole", func() bool {
			return slices.Equal(slices.Sorted(slices.Values(p.linesAfterLoad())), want)
		})
	})
}

func TestEachLineOfAFailureHasItsRequestID(t *testing.T) {
	forEach(t, marking, func(t *testing.T, img image) {
		p := serveProbe(t, img, nil)
		p.get("/throw").isError(500, api.ReasonFunctionError)
		p.awaitLog("secret exception text")
		for _, line := range p.linesAfterLoad() {
			if !strings.HasPrefix(line, "["+requestID+"] ") {
				t.Errorf("the line %q lacks the request ID", line)
			}
		}
	})
}

func TestNodeListenersWriteForTheirCall(t *testing.T) {
	t.Parallel()
	p := serve(t, node, files{"main.js": `
module.exports = ({ request, response }) => {
  console.log("listening");
  request.on("data", (data) => console.log("got " + data)).on("end", () => response.send("ok"));
  response.on("close", () => console.log("closed"));
};
module.exports.streamBody = true;`}, nil)
	c := p.connect().send("POST /", "", "Content-Length: 4")
	p.awaitLog("listening")
	c.write("late")
	c.reply().isOK()
	p.awaitLog("[" + requestID + "] got late\n[" + requestID + "] closed\n")
}

func TestOutputOutsideACallIsUntouched(t *testing.T) {
	sources := map[string]files{
		"python": {"main.py": `
import threading
called = threading.Event()
background = threading.Thread(target=lambda: called.wait() and print('{"from": "background"}'))
background.start()
def main():
    called.set()
    background.join()
    return "ok"
`},
		"node": {"main.js": `
let answer;
setInterval(() => { if (answer) { console.log('{"from": "background"}'); answer("ok"); answer = null; } }, 2);
module.exports = () => new Promise((resolve) => { answer = resolve; });`},
	}
	forEach(t, interpreters, func(t *testing.T, img image) {
		p := serve(t, img, sources[img.runtime], nil)
		p.get("/").isOK()
		equal(t, "the log", p.linesAfterLoad(), []string{`{"from": "background"}`})
	})
}

func TestDaemonKeepsItsStandardErrorAfterTheCall(t *testing.T) {
	t.Parallel()
	p := serve(t, perCall, files{"main.sh": `
setsid sh -c ': >started; for _ in $(seq 3000); do [ -e gate ] && break; sleep 0.01; done; echo later >&2' >/dev/null &
until [ -e started ]; do sleep 0.01; done
printf '\nok'
`}, nil)
	p.get("/").isOK()
	p.openGate()
	p.awaitLog("[" + requestID + "] later\n")
}

func TestLogNamesAFunctionThatFailsToLoad(t *testing.T) {
	forEach(t, marking, func(t *testing.T, img image) {
		p := start(t, img)
		p.load(files{"README": "no code", "LICENSE": ""}, message{"confidential": true})
		equal(t, "the message", p.receive()["type"], any("failed"))
		contains(t, "the log", p.log(), "cannot load team/hello revision r1")
	})
}

func TestHostLimitsWhereALoaderListens(t *testing.T) {
	forEach(t, marking, func(t *testing.T, img image) {
		img.flags = []string{"--host", "127.0.0.1"}
		p := serveProbe(t, img, nil)
		p.get("/").isOK()
		if c, err := net.DialTimeout("tcp", strings.Replace(p.address, "127.0.0.1", "127.0.0.2", 1), waitTimeout); err == nil {
			c.Close()
			t.Error("the loader answers on another address")
		}
	})
}
