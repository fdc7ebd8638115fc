package runtimes_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestFunctionShutsDownAfterItsLastCall(t *testing.T) {
	forEach(t, interpreters, func(t *testing.T, img image) {
		p := serve(t, img, map[string]files{
			"python": {"f.py": `import atexit, os, signal, sys, time
from concurrent.futures import ThreadPoolExecutor
workers = ThreadPoolExecutor()
def work():
    time.sleep(0.05)
    print("step: flushed")
def stop(*_):
    print("step: signalled")
    workers.submit(work)
    sys.exit()
signal.signal(signal.SIGTERM, stop)
atexit.register(print, "step: exiting")
def main():
    print("step: called")
    while not os.path.exists("gate"): time.sleep(0.01)
    print("step: answered")`},
			"node": {"f.js": `const { setTimeout: sleep } = require("node:timers/promises");
process.once("SIGTERM", async () => {
  console.log("step: signalled");
  await sleep(50);
  console.log("step: flushed");
  process.exit();
});
process.on("exit", () => console.log("step: exiting"));
module.exports = async () => {
  console.log("step: called");
  while (!require("node:fs").existsSync("gate")) await sleep(10);
  console.log("step: answered");
};`},
		}[img.runtime], nil)
		call := p.connect().send("GET /", "")
		p.awaitLog("step: called")
		p.terminate()
		p.openGate()
		call.reply().is(http.StatusNoContent, "")
		p.expectCleanExit()
		steps := strings.Join(regexp.MustCompile(`step: \w+`).FindAllString(p.log(), -1), ", ")
		equal(t, "the log", strings.ReplaceAll(steps, "step: ", ""), "called, answered, signalled, flushed, exiting")
	})
}

func TestPythonObeysAFunctionsPythonPath(t *testing.T) {
	forEach(t, pythons, func(t *testing.T, img image) {
		source := files{"main.py": "import shop\ndef main(): return shop.NAME", "src/shop.py": "NAME = 'found'"}
		serve(t, img, source, message{"env": message{"PYTHONPATH": "nowhere:src"}}).get("/").is(http.StatusOK, "found")
	})
}

func TestAVariableThatComesTooLateIsReported(t *testing.T) {
	forEach(t, []image{plain, node}, func(t *testing.T, img image) {
		variable := map[string]string{"python": "PYTHONHASHSEED", "node": "NODE_OPTIONS"}[img.runtime]
		serveProbe(t, img, message{"env": message{variable: "1"}}).awaitLog(variable + " has no effect")
	})
}
