//go:build unix

package local_test

import (
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/runtimes"
)

func TestNewProjectPassesItsTestAndReloadsOnSave(t *testing.T) {
	t.Parallel()
	for _, name := range runtimes.TemplateNames() {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, nil)
			_, template := runtimes.LookupTemplate(name)
			entry, flag := template.Entry, "--template"
			if _, isRuntime := runtimes.Lookup(name); isRuntime {
				flag = "--runtime"
			}
			u.must(u.simmer("init", flag, name).Run())
			switch name { // These stand for the README's first step.
			case "fastapi":
				u.must(os.Symlink(origintest.Installed("python-apps"), filepath.Join(u.dir, ".venv")))
			case "typescript":
				u.must(os.Symlink(origintest.Installed("build-tools/node_modules"), filepath.Join(u.dir, "node_modules")))
			}
			test := func() ([]byte, error) {
				cmd := exec.Command("sh", "-c", template.Test)
				cmd.Dir, cmd.Env = u.dir, append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1")
				return cmd.CombinedOutput()
			}
			if out, err := test(); err != nil {
				t.Fatalf("the project's test: %v\n%s", err, out)
			}

			u.run()
			id := u.gets("/?name=Ada", "Hello, Ada!").Header.Get(api.HeaderRequestID)
			u.sees(`loaded local/my-project revision 1 from (\./)?` + strings.TrimSuffix(entry, filepath.Ext(entry)) + `.*\n`)
			if name != "go" { // A server's output is not marked.
				u.sees(`\[` + id + `\] greeting Ada\n`)
			}

			u.save(entry, strings.ReplaceAll(u.read(filepath.Join(u.dir, entry)), "Hello", "Welcome"))
			u.sees("loaded local/my-project revision 2")
			u.gets("/", "Welcome, world!")
			if name == "typescript" { // The types are the same, and take seconds to check.
				u.save("package.json", strings.Replace(u.read(filepath.Join(u.dir, "package.json")), "tsc && ", "", 1))
			}
			if out, err := test(); err == nil {
				t.Errorf("the project's test passes with another greeting:\n%s", out)
			}
		})
	}
}

func TestLoadErrorReachesCallersUntilItIsMended(t *testing.T) {
	u := newUser(t, files{"main.py": "def main(:"})
	u.run()
	u.getsError("GET", "/", 500, api.ReasonSyntaxError, "main.py:1")
	u.sees(`def main\(:`)

	u.save(".simmerignore", `lib\text.py`)
	u.sees("cannot load my-project: .* has a backslash")
	u.getsError("GET", "/", 500, api.ReasonInvalidSource, ".simmerignore, line 1")

	u.save("main.py", "from lib.text import main")
	u.save("lib/text.py", "def main(): return 'fixed'")
	u.save(".simmerignore", "lib/")
	u.sees("No module named 'lib'")
	u.getsError("GET", "/", 500, api.ReasonModuleNotFound, "'lib'")

	u.save(".simmerignore", "")
	u.sees("simmer: loaded")
	u.gets("/", "fixed")
}

func TestCallsPassThroughARoute(t *testing.T) {
	u := newUser(t, files{"other.js": "", "users.py": `
import os
def show(context):
    return " ".join([context.params["id"], context.path, context.headers["X-Fission-Function-Name"], os.environ["COLOR"]])
`})
	u.run("users.py", "--handler", "users.show", "--prefix", "/users/{id}", "--method", "get", "--set-env", "COLOR=a=b")
	u.gets("/users/a%20b/orders", "a b /orders users a=b")
	u.getsError("GET", "/", 404, api.ReasonRouteNotFound, "")
	u.getsError("POST", "/users/1", 405, api.ReasonMethodNotAllowed, "GET")

	rebound, err := http.NewRequest(http.MethodGet, u.url+"/users/1", nil)
	u.must(err)
	rebound.Host = "page.example"
	response, err := http.DefaultClient.Do(rebound)
	u.must(err)
	response.Body.Close()
	if response.StatusCode != http.StatusMisdirectedRequest {
		t.Errorf("a call for another host got %s, want a refusal", response.Status)
	}
}

func TestLostInstanceIsReplacedForTheNextCall(t *testing.T) {
	u := newUser(t, files{"main.py": `
import os, time
def main(context):
    if context.path == "/crash":
        os._exit(3)
    if context.path == "/hang":
        time.sleep(600)
    return str(os.getpid())
`})
	u.run("--timeout", "2s")
	first := u.gets("/", "").body
	u.getsError("GET", "/crash", 502, api.ReasonInstanceLost, "")
	second := u.gets("/", "").body
	u.getsError("GET", "/hang", 504, api.ReasonTimeout, "2s")
	if third := u.gets("/", "").body; first == second || second == third {
		t.Errorf("the processes were %s, %s and %s", first, second, third)
	}
}

func TestLoadThatExitsOrHangsIsAnError(t *testing.T) {
	t.Parallel()
	t.Run("exits", func(t *testing.T) {
		u := newUser(t, files{"main.py": "import os; os._exit(3)"})
		u.run()
		u.getsError("GET", "/", 503, api.ReasonRuntimeExited, "exited with status 3")
	})
	t.Run("hangs", func(t *testing.T) {
		u := newUser(t, files{"main.sh": "sleep 600"})
		u.run("--handler", "server:", "--load-timeout", "200ms")
		u.getsError("GET", "/", 500, api.ReasonLoadTimeout, "200ms")
	})
}

func TestProjectsOwnPackagesAreFound(t *testing.T) {
	t.Parallel()
	t.Run("python", func(t *testing.T) {
		u := newUser(t, files{"main.py": "import sys\ndef main(): return sys.prefix"})
		u.must(exec.Command("python3", "-m", "venv", "--without-pip", filepath.Join(u.dir, ".venv")).Run())
		u.run()
		u.gets("/", "my project/.venv")
	})
	t.Run("node", func(t *testing.T) {
		u := newUser(t, files{
			"fn/index.mjs": `import near from "near"; import far from "far"; export default () => near + far;`, "fn/.simmerignore": "node_modules/",
			"fn/node_modules/near/index.js": `module.exports = "near and ";`, "node_modules/far/index.js": `module.exports = "far";`,
		})
		u.run("fn")
		u.gets("/", "near and far")
	})
}

func TestDebugStopsAtABreakpointInTheUsersOwnFile(t *testing.T) {
	u := newUser(t, files{"other.py": "", "hello.py": "def main():\n    words = ['before']\n    breakpoint()\n    return words\n"})
	u.run("hello.py", "--debug", "--", "python3", "-S")
	answered := make(chan string, 1)
	go func() {
		got, _ := u.try("GET", "/") // An error leaves no body.
		answered <- got.body
	}()
	u.sees(`(?s)my project/hello\.py.*\(Pdb\) `)
	_, err := u.keyboard.Write([]byte("words.append('typed')\ncontinue\n"))
	u.must(err)
	if got := <-answered; !strings.Contains(got, "typed") {
		t.Errorf("got %q, want what was typed in the debugger", got)
	}
}

func TestStoppingLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			u := newUser(t, files{"main.py": `
import os, subprocess
held = os.open(os.environ["FIFO"], os.O_WRONLY)
subprocess.Popen(["sleep", "600"], pass_fds=[held])
def main():
    open("written.txt", "w").close()
    return "ok"
`})
			// The function and its child hold this open for as long as they live.
			fifo := filepath.Join(t.TempDir(), "fifo")
			u.must(syscall.Mkfifo(fifo, 0o600))
			held, err := syscall.Open(fifo, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
			u.must(err)
			defer syscall.Close(held)
			u.run("--set-env", "FIFO="+fifo)
			u.gets("/", "ok")
			u.stop(signal)
			u.eventually("the function and its child have ended", func() bool {
				_, err := syscall.Read(held, make([]byte, 1))
				return err == nil
			})
			if entries, err := os.ReadDir(u.dir); err != nil || len(entries) != 1 {
				t.Errorf("the project holds %v (%v)", entries, err)
			}
		})
	}
}

func TestWhatCannotBeServedIsExplained(t *testing.T) {
	u := newUser(t, files{"a.py": "def main(): pass", "b.js": "", "c.sh": "echo"})
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	defer busy.Close()
	port := strconv.Itoa(busy.Addr().(*net.TCPAddr).Port)
	for line, want := range map[string]string{
		"run a.py --port " + port:      "port " + port + " is in use",
		"run a.py -- no-such-python":   "the python runtime needs no-such-python",
		"run a.py --port 0 -- false":   "did not start the python loader: exited with status 1",
		"run c.sh -- bash":             "takes no interpreter",
		"run":                          "it has a.py and b.js\nName it with --runtime",
		"run missing --runtime python": "missing: no such file or folder",
		"run a.py --route hello":       `must start with "/"`,
		"init":                         "give --template",
	} {
		out, err := u.simmer(strings.Fields(line)...).CombinedOutput()
		if _, failed := errors.AsType[*exec.ExitError](err); !failed || !strings.Contains(string(out), want) {
			t.Errorf("simmer %s: got %q, %v; want a failure with %q", line, out, err, want)
		}
	}
	u.expectNoTemporaryFile()
}
