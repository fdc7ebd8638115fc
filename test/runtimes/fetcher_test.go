// Package runtimes_test holds each loader to docs/internals/loader-protocol.md, with no cluster.
package runtimes_test

// This file plays the kubelet and the fetcher to a real supervisor and its loader.

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/runtimes/control"
	"simmer.dev/simmer/test/internal/pythonapps"
)

const (
	token = "instance-token"
	// waitTimeout bounds every wait. Only a failing test waits this long.
	waitTimeout = 30 * time.Second
)

type (
	message = map[string]any
	files   = map[string]string
)

// An image is what a pool's container offers the loader.
type image struct {
	name, runtime string
	// interpreter replaces the first word of the loader's command.
	interpreter []string
	env         []string
	workDir     string
	// handler is the default for a load.
	handler string
	// above holds the image's own files in a folder above the loader.
	above files
	// flags are added to the supervisor's command.
	flags []string
}

var (
	flaskPython = cmp.Or(os.Getenv("SIMMER_TEST_FLASK_PYTHON"), "python3")

	// -S hides every installed package.
	plain = image{name: "python", runtime: "python", interpreter: []string{flaskPython, "-S"}}
	flask = image{name: "flask", runtime: "python", interpreter: []string{flaskPython}}
	node  = image{name: "node", runtime: "node", interpreter: []string{"node"}}

	asgi = image{name: "asgi", runtime: "python", interpreter: []string{pythonapps.Python()}, handler: "probe.asgi"}

	perCall = execImage("cgi:")
	server  = execImage("server:")

	pythons      = []image{plain, flask}
	interpreters = []image{plain, flask, node}
	// lasting are those in which one process runs every call.
	lasting   = []image{plain, flask, node, server}
	allImages = []image{plain, flask, node, server, perCall, asgi}

	checkFlask = sync.OnceValues(exec.Command(flaskPython, "-c", "import flask").CombinedOutput)
)

func forEach(t *testing.T, images []image, test func(*testing.T, image)) {
	t.Parallel()
	for _, img := range images {
		t.Run(img.name, func(t *testing.T) {
			t.Parallel()
			test(t, img)
		})
	}
}

// A pod is a running loader.
type pod struct {
	t       testing.TB
	address string
	codeDir string
	handler string

	process  *exec.Cmd
	exited   chan struct{}
	logPath  string
	listener *net.UnixListener
	fetcher  control.Address
	control  net.Conn
	messages *json.Decoder
}

// start returns a spare pod.
func start(t testing.TB, img image) *pod {
	t.Helper()
	if img.name == flask.name {
		if out, err := checkFlask(); err != nil {
			t.Fatalf("%s has no Flask; run the tests through make, or set SIMMER_TEST_FLASK_PYTHON: %v\n%s", flaskPython, err, out)
		}
	}
	volume, err := os.MkdirTemp("", "loader") //nolint:usetesting // t.TempDir is too long for a socket's path.
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(volume) })
	write(t, volume, img.above)
	loaderDir := filepath.Join(volume, ".simmer", "loader")
	runtime, _ := runtimes.Lookup(img.runtime)
	if runtime.Interpreted() {
		must(t, os.CopyFS(loaderDir, runtime.Loader()))
	}

	p := &pod{t: t, handler: img.handler, codeDir: filepath.Join(volume, "deployarchive"), logPath: filepath.Join(volume, "log")}
	command := slices.Concat(img.flags, []string{"--"})
	if runtime.Interpreted() {
		command = slices.Concat(command, img.interpreter, runtime.LoaderCommand(loaderDir)[1:])
	}
	for attempt := 1; !p.launch(img, command, filepath.Join(volume, strconv.Itoa(attempt))); attempt++ {
		// Another process may take a free port before the loader does.
		if attempt == 3 || !strings.Contains(p.log(), "simmer.dev/port") {
			t.Fatalf("the loader did not connect:\n%s", p.log())
		}
	}
	t.Cleanup(func() {
		if t.Failed() {
			log := p.log()
			t.Logf("the end of the pod's log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	p.expect(message{"type": "hello", "state": "spare"})
	return p
}

func (p *pod) launch(img image, command []string, socket string) bool {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(p.t, err)
	p.address = free.Addr().String()
	port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	free.Close()

	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	must(p.t, err)
	p.fetcher = control.NewAddress(socket)
	must(p.t, os.WriteFile(socket+".json", p.fetcher.Encode(), 0o600))
	log, err := os.Create(p.logPath)
	must(p.t, err)
	defer log.Close()

	process := exec.Command(self, slices.Concat([]string{"supervisor", "--port", port, "--control", socket + ".json"}, command)...)
	process.Stdout, process.Stderr = log, log
	process.Dir = cmp.Or(img.workDir, filepath.Dir(socket))
	process.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH")}, testEnv, img.env)
	must(p.t, process.Start())
	exited := make(chan struct{})
	go func() {
		_ = process.Wait() // ProcessState has the outcome.
		listener.Close()
		close(exited)
	}()
	p.t.Cleanup(func() {
		// A pod's processes end with its first. Here a server behind a shell would outlive the test.
		if strings.Contains(p.log(), "simmer: starting ") && process.Process.Signal(syscall.SIGTERM) == nil {
			select {
			case <-exited:
			case <-time.After(5 * time.Second):
			}
		}
		_ = process.Process.Kill() // It may have exited.
		<-exited
	})
	p.process, p.listener, p.exited = process, listener, exited
	return p.accept() == nil
}

func (p *pod) accept() error {
	if err := p.listener.SetDeadline(time.Now().Add(waitTimeout)); err != nil {
		return err
	}
	conn, err := p.listener.Accept()
	if err != nil {
		return err
	}
	p.t.Cleanup(func() { conn.Close() })
	p.control, p.messages = conn, json.NewDecoder(conn)
	return p.fetcher.Admit(conn)
}

// restartFetcher drops the control connection and checks the next one's hello.
func (p *pod) restartFetcher(state string) {
	p.t.Helper()
	p.control.Close()
	must(p.t, p.accept())
	p.expect(message{"type": "hello", "state": state})
}

func (p *pod) send(m message) {
	p.t.Helper()
	must(p.t, json.NewEncoder(p.control).Encode(m))
}

func (p *pod) receive() (m message) {
	p.t.Helper()
	must(p.t, p.control.SetReadDeadline(time.Now().Add(waitTimeout)))
	must(p.t, p.messages.Decode(&m))
	return m
}

func (p *pod) expect(want message) {
	p.t.Helper()
	equal(p.t, "the loader's message", p.outcome(), want)
}

// outcome returns the next message that is no word of a load's progress.
func (p *pod) outcome() message {
	p.t.Helper()
	for {
		if m := p.receive(); m["type"] != "waiting" {
			return m
		}
	}
}

// expectLoaded returns what the supervisor says was chosen, and why.
func (p *pod) expectLoaded() string {
	p.t.Helper()
	got := p.outcome()
	if got["type"] != "loaded" {
		p.t.Fatalf("the function did not load: %v", got)
	}
	return got["entry"].(string)
}

// load places the source and sends the command, with settings over the defaults.
func (p *pod) load(source files, settings message) {
	p.t.Helper()
	write(p.t, p.codeDir, source)
	command := message{
		"type": "load", "dir": p.codeDir, "handler": p.handler, "function": "hello", "namespace": "team", "revision": "r1",
		"token": token, "concurrency": 16, "singleUse": false, "timeoutMs": 60_000, "env": nil,
	}
	maps.Copy(command, settings)
	p.send(command)
}

// serve returns a pod that has loaded source.
func serve(t testing.TB, img image, source files, settings message) *pod {
	t.Helper()
	p := start(t, img)
	p.load(source, settings)
	p.expectLoaded()
	return p
}

// serveProbe returns a pod that has loaded the probe for its runtime from testdata.
func serveProbe(t *testing.T, img image, settings message) *pod {
	t.Helper()
	name := map[string]string{"python": "probe.py", "node": "probe.js", "exec": "probe.sh"}[img.runtime]
	source, err := os.ReadFile(filepath.Join("testdata", name))
	must(t, err)
	return serve(t, img, files{name: string(source), "data.txt": "from a file"}, settings)
}

// openGate lets the function's waiting calls go on.
func (p *pod) openGate() { write(p.t, p.codeDir, files{"gate": ""}) }

func (p *pod) retire(idle time.Duration) bool {
	p.t.Helper()
	p.send(message{"type": "retire", "idleMs": idle.Milliseconds()})
	answer := p.receive()
	equal(p.t, "the answer's type", answer["type"], any("retire-answer"))
	return answer["retired"] == true
}

func (p *pod) terminate() {
	p.t.Helper()
	must(p.t, p.process.Process.Signal(syscall.SIGTERM))
	p.expect(message{"type": "retired", "cause": "terminating"})
}

func (p *pod) expectCleanExit() {
	p.t.Helper()
	select {
	case <-p.exited:
		equal(p.t, "the exit code", p.process.ProcessState.ExitCode(), 0)
	case <-time.After(waitTimeout):
		p.t.Fatal("the loader did not exit")
	}
}

func (p *pod) log() string {
	log, err := os.ReadFile(p.logPath)
	must(p.t, err)
	return string(bytes.ToValidUTF8(log, nil))
}

func (p *pod) awaitLog(text string) {
	p.t.Helper()
	eventually(p.t, "the log has "+text, func() bool { return strings.Contains(p.log(), text) })
}

func write(t testing.TB, dir string, source files) {
	t.Helper()
	for name, content := range source {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t testing.TB, what, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", what, want, got)
		}
	}
}

func lacks(t testing.TB, what, got, unwanted string) {
	t.Helper()
	if strings.Contains(got, unwanted) {
		t.Errorf("%s has %q:\n%s", what, unwanted, got)
	}
}
