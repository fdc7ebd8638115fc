package runtimes_test

// Python code behaves as it does under Python's own tools, run from its folder.

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"simmer.dev/simmer/test/internal/pythonapps"
)

func TestPythonResolvesImports(t *testing.T) {
	const (
		word    = "WORD = 'ok'"
		returns = "\ndef main(): return WORD"
		spawns  = `
import multiprocessing
def work(_): return WORD
def main():
    for method in ("spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map_async(work, [1]).get(25) == ["ok"]
    return "ok"`
	)
	testLoads(t, plain, map[string]loadCase{
		"relative":               {"", files{"main.py": "from .helper import WORD" + returns, "helper.py": word}},
		"from __init__.py":       {"", files{"main.py": "from . import WORD" + returns, "__init__.py": word}},
		"__init__.py is not run": {"", files{"main.py": word + returns, "__init__.py": pyWrong}},
		"in __init__.py":         {"__init__.py", files{"__init__.py": "from .helper import WORD" + returns, "helper.py": word}},
		"from above":             {"api.f", files{"api/f.py": "from ..helper import WORD" + returns, "helper.py": word}},
		"a script's sibling":     {"api/f.py", files{"api/f.py": "from helper import WORD" + returns, "api/helper.py": word}},
		"standard name": {"", files{
			"main.py":          "import asyncio, email.mime, json.own\nfrom queue import WORD\nassert email.mime and json.own.A\nasync def main(): return await asyncio.to_thread(str, WORD)",
			"queue.py":         "import queue\nassert queue.Queue\n" + word,
			"email.py":         pyWrong,
			"json/__init__.py": "",
			"json/own.py":      "A = 1",
		}},
		"obsolete backport": {"", files{"main.py": "import typing\n" + word + returns, "typing.py": pyWrong, "typing-3.7.dist-info/RECORD": ""}},
		"resources": {"", files{
			"main.py":       "from . import shop\nimport importlib.resources as r\ndef main(): return (r.files(shop) / 'word.txt').read_text()",
			"shop/word.txt": "ok", "shop/__init__.py": "",
		}},
		"workers":            {"", files{"main.py": "from helper import WORD" + spawns, ".python_packages/helper.py": word}},
		"workers, by a name": {"", files{"main.py": "from .secrets import WORD\nfrom secrets import WORD" + spawns, "secrets.py": word}},
	})
}

func TestPythonsChildrenFindTheFunctionsPackages(t *testing.T) {
	t.Parallel()
	p := start(t, plain)
	write(t, p.codeDir, files{".python_packages/bin/tool": "#!/bin/sh\nprintf k"})
	must(t, os.Chmod(filepath.Join(p.codeDir, ".python_packages/bin/tool"), 0o755))
	p.load(files{".python_packages/built.py": "print('o', end='')", "main.py": `import subprocess, sys
def main(): return subprocess.check_output([sys.executable, "-m", "built"], cwd="/") + subprocess.check_output("tool")`}, nil)
	p.expectLoaded()
	p.get("/").isOK()
}

func TestFunctionsOwnLibrariesWinOverThePreloadedOnes(t *testing.T) {
	t.Parallel()
	installed := sitePackages(t)
	onPath := frameworks
	onPath.interpreter, onPath.env = []string{pythonapps.Python(), "-S"}, []string{"PYTHONPATH=" + installed}
	for name, c := range map[string]struct {
		img     image
		library string
	}{"Flask": {frameworks, "flask"}, "Werkzeug": {frameworks, "werkzeug"}, "Click": {frameworks, "click"}, "on PYTHONPATH": {onPath, "flask"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, c.img)
			must(t, os.CopyFS(filepath.Join(p.codeDir, ".python_packages", c.library), os.DirFS(filepath.Join(installed, c.library))))
			p.load(files{"main.py": "import flask, werkzeug.exceptions, " + c.library + ` as library
flask.current_app.config["AT_IMPORT"] = True
def main():
    if flask.request.path == "/gone": raise werkzeug.exceptions.Gone()
    return library.__file__`}, nil)
			p.expectLoaded()
			contains(t, "the library's file", p.get("/").body, ".python_packages")
			equal(t, "the status", p.get("/gone").StatusCode, http.StatusGone)
		})
	}
}

func TestPythonWithConcurrencyOneStaysOnTheMainThread(t *testing.T) {
	t.Parallel()
	const prelude = "import asyncio, os, signal, sqlite3, time\ndb = sqlite3.connect(':memory:')\n"
	p := serve(t, flask, files{"f.py": prelude + `
def main(context):
    if context.path == "/wait":
        print("waiting")
        while not os.path.exists("gate"): time.sleep(0.002)
        return "ok"
    db.execute("select 1")
    signal.signal(signal.SIGTERM, lambda *_: print("told to stop"))
    loop = asyncio.get_event_loop()
    loop.add_signal_handler(signal.SIGUSR1, print)  # This takes the wakeup pipe.
    return loop.run_until_complete(asyncio.sleep(0, "ok"))`}, message{"concurrency": 1})
	first, second := p.connect(), p.connect()
	for _, c := range []*conn{first, first, second, first} {
		c.call("GET /", "").isOK()
	}
	busy := first.send("GET /wait", "")
	p.awaitLog("waiting")
	second.call("GET /", "").isNotRun("full")
	p.terminate()
	lacks(t, "the log", p.log(), "told to stop")
	p.openGate()
	busy.reply().isOK()
	p.expectCleanExit()
	busy.reply().isNotRun("retired")
	contains(t, "the log", p.log(), "told to stop")

	p = serve(t, plain, files{"f.py": prelude + `
async def later():
    await asyncio.sleep(0.01)
    print("between calls")
async def main():
    db.execute("select 1")
    main.task = asyncio.create_task(later())
    return "ok"`}, message{"concurrency": 1})
	p.get("/").isOK()
	p.awaitLog("between calls")
	p.terminate()
	p.expectCleanExit()
	lacks(t, "the log", p.log(), "has not shut down")
}

func TestThreadOfACallOnTheMainThreadDoesNotHoldUpShutdown(t *testing.T) {
	forEach(t, []image{plain, frameworks}, func(t *testing.T, img image) {
		p := serve(t, img, files{"f.py": `import atexit, threading
atexit.register(print, "flushed")
def main():
    threading.Thread(target=threading.Event().wait).start()
    return "ok"`}, message{"concurrency": 1})
		p.get("/").isOK()
		p.terminate()
		p.expectCleanExit()
		contains(t, "the log", p.log(), "flushed")
	})
}
