package runtimes_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/lambdaapps"
)

// pools has an image of each runtime.
var pools = []image{plain, node, bare}

// pyServer answers with its arguments and its working directory. It listens on the last argument.
const pyServer = `import http.server, os, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write("|".join([*sys.argv[1:-1], os.path.basename(os.getcwd())]).encode())
http.server.HTTPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
`

var portsTaken atomic.Int32

// freePort returns one below the kernel's own range. A pod has its ports to itself, but these tests
// share the machine's, and another could be given the port of a server that is still starting.
func freePort() string {
	for {
		port := strconv.Itoa(10000 + (os.Getpid()*100+int(portsTaken.Add(1)))%10000)
		if free, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			free.Close()
			return port
		}
	}
}

func TestAnyPoolServesACommand(t *testing.T) {
	forEach(t, pools, func(t *testing.T, img image) {
		p := start(t, img)
		p.load(files{"main.py": pyWrong, "index.js": jsWrong, "Procfile": "web: false", "s.txt": pyServer}, message{
			"command": []string{flaskPython, "s.txt", "a b", "$(WORD)", "$$(WORD)", "$(UNSET)", "$WORD", "$PORT"},
			"env":     files{"WORD": "é $(PORT)"},
		})
		contains(t, "the entry", p.expectLoaded(), "s.txt a b $(WORD)", "with the interface server, because spec.command is set")
		p.get("/").is(http.StatusOK, "a b|é $(PORT)|$(WORD)|$(UNSET)|$WORD|deployarchive")
		first, _, _ := strings.Cut(p.log(), "\n")
		contains(t, "the log's first line", first, "simmer: starting team/hello revision r1", "because spec.command is set")
		p.restartFetcher("serving")
		p.terminate()
		p.expectCleanExit()
	})
}

func TestCommandWithNoSourceRunsWhereTheImageDoes(t *testing.T) {
	forEach(t, pools, func(t *testing.T, img image) {
		img.workDir = filepath.Join(t.TempDir(), "srv")
		write(t, img.workDir, files{"s.py": pyServer})
		serve(t, img, nil, message{"dir": "", "command": []string{"$(BIN)", "s.py", "$(PORT)"}, "env": files{"BIN": flaskPython}}).get("/").is(http.StatusOK, "srv")
	})
}

func TestAnyPoolServesAProcfileHoweverItWasSaved(t *testing.T) {
	utf16 := func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	const web = "web: python3 s.txt x $PORT"
	forEach(t, pools, func(t *testing.T, img image) {
		for name, source := range map[string]files{
			"plain":        {"Procfile": web},
			"among others": {"Procfile": "# web: false\nrelease: false\nweb2: false\n\nweb:python3 s.txt x ${PORT}  \nworker: false\n"},
			"BOM and CRLF": {"Procfile": "\ufeff" + crlf(web+"\n")},
			"CR":           {"Procfile": "release: false\r" + web + "\rworker: false\r"},
			"UTF-16":       {"Procfile": utf16(crlf(web + "\n"))},
			"with a shell": {"Procfile": `web: X=x; true && python3 s.txt "$X" ${PORT:-3000}`},
			"own script":   {"Procfile": "web: bin/web x", "bin/web": crlf("#!/bin/sh\nexec python3 s.txt $1 $PORT\n")},
			"own package":  {"Procfile": "web: web x", "node_modules/.bin/web": "#!/bin/sh\nexec python3 s.txt $1 $PORT\n"},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				p := start(t, img)
				source["s.txt"] = pyServer
				write(t, p.codeDir, source)
				_ = os.Chmod(filepath.Join(p.codeDir, "node_modules/.bin/web"), 0o755) // As an installer leaves it, if it is there.
				p.load(nil, message{"env": files{"PORT": freePort()}})
				contains(t, "the entry", p.expectLoaded(), "because the Procfile has a web process")
				p.get("/").is(http.StatusOK, "x|deployarchive")
			})
		}
	})
}

func TestProcfileYieldsToAHandlerUnlessTheInterfaceIsServer(t *testing.T) {
	forEach(t, pools, func(t *testing.T, img image) {
		source := files{"main.py": pyOK, "index.js": jsOK, "f.sh": shOK, "s.txt": pyServer, "Procfile": "web: python3 s.txt $PORT"}
		serve(t, img, source, message{"handler": map[string]string{"exec": "f.sh"}[img.runtime]}).get("/").isOK()
		serve(t, img, source, message{"interface": api.InterfaceServer}).get("/").is(http.StatusOK, "deployarchive")
	})
}

func TestGoBinaryBesideItsModuleRunsAsItsSourceWould(t *testing.T) {
	t.Parallel()
	built := func(imports, main string) string {
		dir := t.TempDir()
		write(t, dir, files{"go.mod": "module shop", "main.go": "package main\nimport (" + imports + ")\nfunc main() {" + main + "}"})
		build := exec.Command("go", "build", "-ldflags=-s -w")
		build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return dir
	}
	for chosen, dir := range map[string]string{
		"server": built(`"net/http"; "os"`,
			`http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("ok")) }))`),
		"function": built(`"net/http"; "os"`, `http.Get(""); os.Stdout.WriteString("ok")`),
	} {
		p := start(t, bare)
		p.load(nil, message{"dir": dir})
		contains(t, "the entry", p.expectLoaded(), "with the interface "+chosen)
		p.get("/").isOK()
	}
	serve(t, bare, files{"go.mod": "module hello", "hello": string(lambdaapps.Bootstrap(t, "hello"))}, nil).get("/a").is(http.StatusOK, "Hello, world, from hello at /a")
}

func TestServersRedirectsStayUnderThePrefix(t *testing.T) {
	t.Parallel()
	source := files{"s.py": "#!" + flaskPython + `
import http.server, os
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302)
        self.send_header("Location", self.headers["To"])
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
`}
	redirect := func(c *conn, to string, headers ...string) string {
		return c.call("GET /", "", append(headers, "To: "+to)...).Header.Get("Location")
	}
	c := serve(t, bare, source, message{"command": []string{"./s.py"}}).connect()
	for to, want := range map[string]string{
		"/": "/shop/", "/login?next=/": "/shop/login?next=/", "/shopping": "/shop/shopping",
		"http://example.com/login": "http://example.com/shop/login", "https://example.com/": "https://example.com/shop/",
	} {
		equal(t, "the redirect to "+to, redirect(c, to, underShop), want)
	}
	for _, to := range []string{
		"/shop", "/shop?a", "/shop/login", "http://example.com/shop/", "login",
		"//example.com/login", `/\example.com`, "http://example.com.test/", "http://example.com:81/",
	} {
		equal(t, "the redirect", redirect(c, to, underShop), to)
	}
	equal(t, "the redirect with no prefix", redirect(c, "/login"), "/login")

	c = serve(t, bare, source, message{"handler": "server:s.py"}).connect()
	equal(t, "a handler's redirect", redirect(c, "/login", underShop), "/login")
}

func TestServerOnAFixedPortIsToldHowToSaySo(t *testing.T) {
	t.Parallel()
	port, source := freePort(), files{"s.py": pyServer}
	command := []string{flaskPython, "s.py", port}
	p := start(t, bare)
	p.load(source, message{"command": command})
	remedy := "set the function's variable PORT=" + port
	eventually(t, "the fetcher hears the remedy", func() bool { return strings.HasSuffix(p.receive()["summary"].(string), remedy) })
	p.awaitLog(remedy)
	p.terminate()
	p.expectCleanExit()
	serve(t, bare, source, message{"command": command, "env": files{"PORT": port}}).get("/").is(http.StatusOK, "deployarchive")
}

func TestCommandThatCannotServeSaysWhy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings        message
		reason          api.Reason
		summary, detail string
	}{
		"no program":        {message{"command": []string{"bundle-x", "exec"}}, api.ReasonModuleNotFound, "bundle-x, is neither in", "PATH is"},
		"exits":             {message{"command": []string{"sh", "-c", "echo secret >&2; exit 3"}}, api.ReasonLoadFailed, "status 3 before it listened", "secret"},
		"another interface": {message{"interface": api.InterfaceWSGI}, api.ReasonHandlerNotFound, "function, server, lambda or lambda-v1", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := start(t, bare)
			p.load(files{"f.sh": shOK}, c.settings)
			got := p.outcome()
			equal(t, "the outcome", []any{got["type"], got["reason"]}, []any{"failed", string(c.reason)})
			detail, _ := got["detail"].(string)
			contains(t, "the summary", got["summary"].(string), c.summary)
			lacks(t, "the summary", got["summary"].(string), "secret")
			contains(t, "the detail", detail, c.detail)
		})
	}
}

func TestInterpretersOrphansAreReaped(t *testing.T) {
	const daemon = `setsid sh -c 'echo $$ >daemon; until [ -e gate ]; do sleep 0.01; done' >/dev/null 2>&1 &
until [ -s daemon ]; do sleep 0.01; done`
	forEach(t, []image{plain, node}, func(t *testing.T, img image) {
		p := serve(t, img, files{
			"daemon.sh": daemon,
			"main.py":   "import os\ndef main():\n    os.system('sh daemon.sh')\n    return 'ok'\n",
			"index.js":  "module.exports = async () => (require('child_process').execSync('sh daemon.sh'), 'ok');\n",
		}, nil)
		p.get("/").isOK()
		pid, err := os.ReadFile(filepath.Join(p.codeDir, "daemon"))
		must(t, err)
		status, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/status")
		must(t, err)
		contains(t, "the orphan's status", string(status), "PPid:\t"+strconv.Itoa(p.process.Process.Pid)+"\n")
		p.openGate()
		p.awaitGone("daemon")
	})
}

func TestInterpretersEndIsTheSupervisors(t *testing.T) {
	t.Parallel()
	for code, want := range map[string]int{"os._exit(7)": 7, "os.kill(os.getpid(), 9)": 128 + int(syscall.SIGKILL)} {
		p := serve(t, plain, files{"main.py": "import os\ndef main():\n    " + code}, nil)
		p.connect().send("GET /", "")
		<-p.exited
		equal(t, "the exit code after "+code, p.process.ProcessState.ExitCode(), want)
	}
}

func TestImageWithoutTheInterpreterIsNamed(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), self, "supervisor", "--", "python-x", "loader").CombinedOutput()
	if err == nil {
		t.Error("the supervisor exited with 0")
	}
	contains(t, "the log", string(output), "image has no python-x on PATH", api.AnnotationRuntime)
}

func TestScriptNameIsThePrefixThatWasTakenOff(t *testing.T) {
	t.Parallel()
	c := serve(t, bare, files{"f.sh": `printf %s "$SCRIPT_NAME|$PATH_INFO"`}, nil).connect()
	c.call("GET /a", "", api.HeaderForwardedPrefix+": /caf%C3%A9").is(http.StatusOK, "/café|/a")
	c.call("GET /shop/a", "", api.HeaderKeptPrefix+": /shop").is(http.StatusOK, "|/shop/a")
}

// The kubelet sends the image's STOPSIGNAL, which is SIGQUIT for nginx and PHP, and SIGWINCH for Apache.
func TestImagesOwnStopSignalDrains(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGQUIT, syscall.SIGWINCH} {
		p := serve(t, bare, files{"f.sh": shOK}, nil)
		must(t, p.process.Process.Signal(signal))
		p.expect(message{"type": "retired", "cause": "terminating"})
		p.expectCleanExit()
	}
}

func TestServerBehindAShellHasTimeToShutDown(t *testing.T) {
	t.Parallel()
	const flushes = `import os, signal, time
shell = os.getppid()
def flush(*_):
    while os.getppid() == shell:
        time.sleep(0.01)
    time.sleep(0.1) # The work.
    open("flushed", "w").close()
    os._exit(0)
signal.signal(signal.SIGTERM, flush)
`
	p := serve(t, bare, files{"s.py": flushes + pyServer, "Procfile": "web: python3 s.py $PORT; echo stopped"}, nil)
	p.terminate()
	p.expectCleanExit()
	_, err := os.Stat(filepath.Join(p.codeDir, "flushed"))
	must(t, err)
}

// Next.js's standalone server listens only at $HOSTNAME, which is the pod's address.
func TestServerIsFoundAtAnAddressOfItsOwn(t *testing.T) {
	t.Parallel()
	source := files{"s.py": strings.Replace(pyServer, "127.0.0.1", "127.0.0.2", 1), "Procfile": "web: python3 s.py $PORT"}
	serve(t, bare, source, nil).get("/").is(http.StatusOK, "deployarchive")
}
