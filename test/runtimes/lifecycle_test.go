package runtimes_test

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestSparePodRefusesEverythingQuietly(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := start(t, img)
		p.dial().Close() // The kubelet's probe, which may also end in a reset.
		probe := p.dial()
		must(t, probe.SetLinger(0))
		probe.Close()
		p.dial().challenge().is(http.StatusForbidden, "")
		p.dial().call("GET /", "").is(http.StatusForbidden, "")
		p.restartFetcher("spare")
		p.terminate()
		p.expectCleanExit()
		equal(t, "the log", p.log(), "")
	})
}

func TestFunctionGetsItsEnvironmentFolderAndLog(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, message{"env": files{"GREETING": "grüß"}})
		contains(t, "the log", p.log(), "loaded team/hello revision r1 from probe.")
		lines := 1
		if img.name == server.name {
			lines++ // One comes before the server's own.
		}
		equal(t, "lines logged by a load", strings.Count(p.log(), "\n"), lines)
		p.get("/environment").is(http.StatusOK, "grüß from a file")
		p.awaitLog("entered /environment\n") // No buffer holds these back.
		p.awaitLog("to stderr\n")
	})
}

func TestLoaderOutlivesTheFetcherAndLoadsOnce(t *testing.T) {
	forEach(t, lasting, func(t *testing.T, img image) {
		p := start(t, img)
		p.load(map[string]files{
			"python": {"f.py": "import os, time\nprint('importing')\nwhile not os.path.exists('gate'): time.sleep(.002)\ndef main(): return 'ok'"},
			"exec":   {"f.sh": `echo importing; until [ -e gate ]; do sleep 0.01; done; exec "$TEST_BINARY" probe-server`},
			"node": {"f.mjs": `import fs from "fs"; console.log("importing");
				while (!fs.existsSync("gate")) await new Promise((resolve) => setTimeout(resolve, 2));
				export default () => "ok";`},
		}[img.runtime], nil)
		p.awaitLog("importing")
		p.restartFetcher("loading")
		equal(t, "retired while loading", p.retire(0), false)
		p.openGate()
		p.expectLoaded()

		p.load(nil, message{"token": "another"})
		p.awaitLog("ignoring an unexpected 'load'")
		p.restartFetcher("serving")
		p.control.Close()
		p.listener.Close()
		p.get("/").isOK()
	})
}

func TestFailureIsRepeatedToARestartedFetcher(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := start(t, img)
		p.load(files{"README": ""}, nil)
		failure := p.receive()
		equal(t, "the reason", failure["reason"], any("HandlerNotFound"))
		p.restartFetcher("loading")
		p.expect(failure)
		p.dial().challenge().is(http.StatusForbidden, "")
		p.terminate()
		p.expectCleanExit()
	})
}

func TestOnlyAnIdleInstanceRetires(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, nil)
		equal(t, "retired just after the load", p.retire(time.Hour), false)
		busy := p.connect().send("GET /wait", "")
		p.awaitLog("entered /wait")
		equal(t, "retired during a call", p.retire(0), false)

		const idle = 200 * time.Millisecond
		time.Sleep(idle) // Time spent in the call must not count.
		ended := time.Now()
		p.openGate()
		busy.reply().isOK()
		eventually(t, "it retires", func() bool { return p.retire(idle) })
		if waited := time.Since(ended); waited < idle {
			t.Errorf("retired %v after the last call, want at least %v", waited, idle)
		}
		p.get("/refused").isNotRun("retired")
		lacks(t, "the log", p.log(), "/refused")
		p.restartFetcher("retired")
	})
}

func TestSingleUseInstanceRunsOneCall(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, message{"singleUse": true})
		first := p.connect().send("GET /wait", "")
		p.awaitLog("entered /wait")
		p.get("/").isNotRun("retired")
		equal(t, "retired during its call", p.retire(0), false) // And no event came first.
		p.openGate()
		first.reply().isOK()
		first.call("GET /", "").isNotRun("retired")
		equal(t, "retired after its call", p.retire(0), true)
	})
}

func TestStuckCallRetiresTheInstanceAndIsNotAwaited(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, message{"timeoutMs": 100})
		sent := time.Now()
		stuck := p.connect().send("GET /wait", "")
		p.expect(message{"type": "retired", "cause": "stuck"})
		if waited := time.Since(sent); waited < 1050*time.Millisecond {
			t.Errorf("stuck after %v, want a second more than the timeout", waited)
		}
		p.get("/").isNotRun("retired")
		p.terminate()
		p.expectCleanExit()
		stuck.expectClosed() // It ran, so it must not be told otherwise.
	})
}

func TestEndlessLoopIsStuckToo(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, message{"timeoutMs": 1})
		p.connect().send("GET /spin", "")
		p.expect(message{"type": "retired", "cause": "stuck"})
	})
}

func TestStreamMayOutlastTheTimeout(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, message{"timeoutMs": 500})
		stream := p.connect().send("GET /ticks", "").head()
		for end := time.Now().Add(2600 * time.Millisecond); time.Now().Before(end); {
			stream.next("tick\n")
		}
		equal(t, "retired", p.retire(0), false)
	})
}

func TestTerminationDrainsCallsAndDismissesIdleConnections(t *testing.T) {
	forEach(t, allImages, func(t *testing.T, img image) {
		p := serveProbe(t, img, nil)
		fresh, used, stranger := p.connect(), p.connect(), p.dial()
		used.call("GET /", "").isOK()
		large := p.connect().send("GET /large", "").head()
		busy := p.connect().send("GET /wait", "")
		p.awaitLog("entered /wait")

		p.terminate()
		p.get("/").isNotRun("retired")
		p.openGate()
		busy.reply().isOK()
		equal(t, "the length of a response in flight", len(large.rest().body), 32<<20)
		p.expectCleanExit()
		for _, idle := range []*conn{fresh, used, busy} {
			idle.reply().isNotRun("retired")
		}
		stranger.expectClosed() // It must not learn the token.
	})
}

// The kernel may give a process's signal to any thread, and under load it does.
func TestPythonStopsOnASignalThatReachesAnotherThread(t *testing.T) {
	forEach(t, pythons, func(t *testing.T, img image) {
		p := serve(t, img, files{"f.py": `import signal, threading
def main(): signal.pthread_kill(threading.get_ident(), signal.SIGTERM)`}, nil)
		p.get("/").is(http.StatusNoContent, "")
		p.expectCleanExit()
	})
}

func TestFunctionCannotPreventTermination(t *testing.T) {
	forEach(t, interpreters, func(t *testing.T, img image) {
		p := serve(t, img, map[string]files{
			"python": {"f.py": `import signal, threading
signal.signal(signal.SIGTERM, signal.SIG_IGN)
threading.Thread(target=threading.Event().wait).start()
def main(): pass`},
			"node": {"f.js": `process.on("SIGTERM", () => {}); setInterval(() => {}, 1000); module.exports = () => {};`},
		}[img.runtime], nil)
		p.get("/").is(http.StatusNoContent, "")
		p.terminate()
		p.expectCleanExit()
	})
}
