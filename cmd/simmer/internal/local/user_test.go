//go:build unix

package local_test

// This file plays a user at a terminal. The test binary stands in for simmer.

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/command"
)

// waitTimeout bounds every wait. Only a failing test waits this long.
const waitTimeout = time.Minute

func TestMain(m *testing.M) {
	if os.Getenv("TEST_IS_SIMMER") != "" {
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt)
		os.Exit(command.Run(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
	}
	if signal.Ignored(syscall.SIGHUP) {
		// Under nohup, simmer would ignore it too. A signal that is caught is not inherited.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	m.Run()
}

type files = map[string]string

// A user has a project's folder, and no kubeconfig.
type user struct {
	*testing.T
	dir, temp string

	// These are set by run.
	url, logPath string
	process      *exec.Cmd
	keyboard     io.Writer
}

func newUser(t *testing.T, project files) *user {
	t.Parallel()
	temp, err := os.MkdirTemp("", "run") //nolint:usetesting // t.TempDir is too long for a socket's path.
	u := &user{T: t, dir: filepath.Join(t.TempDir(), "my project"), temp: temp}
	u.must(errors.Join(err, os.Mkdir(u.dir, 0o755)))
	t.Cleanup(func() { os.RemoveAll(temp) })
	for name, content := range project {
		u.save(name, content)
	}
	return u
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// save writes a file as a careful editor does.
func (u *user) save(name, content string) {
	u.Helper()
	path := filepath.Join(u.dir, name)
	u.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path+"~", []byte(content), 0o644), os.Rename(path+"~", path)))
}

func (u *user) read(path string) string {
	u.Helper()
	content, err := os.ReadFile(path)
	u.must(err)
	return string(content)
}

func (u *user) simmer(args ...string) *exec.Cmd {
	self, err := os.Executable()
	u.must(err)
	cmd := exec.Command(self, args...)
	cmd.Dir = u.dir
	cmd.Env = append(os.Environ(), "TEST_IS_SIMMER=1", "KUBECONFIG="+os.DevNull, "TMPDIR="+u.temp, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// run starts simmer run. When the test ends it presses Ctrl-C.
func (u *user) run(args ...string) {
	u.Helper()
	u.logPath = filepath.Join(u.TempDir(), "log")
	log, err := os.Create(u.logPath)
	u.must(err)
	defer log.Close()
	u.process = u.simmer(append([]string{"run", "--port", "0"}, args...)...)
	u.process.Stdout, u.process.Stderr = log, log
	u.keyboard, err = u.process.StdinPipe()
	u.must(errors.Join(err, u.process.Start()))
	u.Cleanup(func() {
		if u.process.ProcessState == nil {
			u.stop(os.Interrupt)
		}
		if u.Failed() {
			u.Logf("the terminal:\n%s", u.read(u.logPath))
		}
	})
	u.url = u.sees(`http://127\.0\.0\.1:\d+`)
}

func (u *user) stop(signal os.Signal) {
	u.Helper()
	if err := errors.Join(u.process.Process.Signal(signal), u.process.Wait()); err != nil {
		u.Errorf("after %v: %v", signal, err)
	}
	u.expectNoTemporaryFile()
}

func (u *user) expectNoTemporaryFile() {
	u.Helper()
	if left, err := os.ReadDir(u.temp); err != nil || len(left) > 0 {
		u.Errorf("left behind: %v (%v)", left, err)
	}
}

func (u *user) eventually(what string, condition func() bool) {
	u.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.Fatalf("gave up waiting until %s", what)
		}
	}
}

// sees waits for a match on the terminal, and returns it.
func (u *user) sees(pattern string) (match string) {
	u.Helper()
	u.eventually("the terminal shows "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindString(u.read(u.logPath))
		return match != ""
	})
	return match
}

type answer struct {
	*http.Response
	body string
}

// try may be called from any goroutine.
func (u *user) try(method, target string) (answer, error) {
	request, err := http.NewRequest(method, u.url+target, nil)
	if err != nil {
		return answer{}, err
	}
	response, err := (&http.Client{Timeout: waitTimeout, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response, string(body)}, err
}

func (u *user) gets(target, want string) answer {
	u.Helper()
	got, err := u.try(http.MethodGet, target)
	u.must(err)
	if got.StatusCode != http.StatusOK || !strings.Contains(got.body, want) {
		u.Fatalf("GET %s: got %d %q, want %q", target, got.StatusCode, got.body, want)
	}
	return got
}

func (u *user) getsError(method, target string, status int, reason api.Reason, message string) {
	u.Helper()
	got, err := u.try(method, target)
	u.must(err)
	var body struct{ Reason, Message, RequestID string }
	if json.Unmarshal([]byte(got.body), &body) != nil || got.StatusCode != status || body.Reason != string(reason) ||
		got.Header.Get(api.HeaderError) != body.Reason || body.RequestID == "" || !strings.Contains(body.Message, message) {
		u.Fatalf("%s %s: got %d %q, want %d %s with %q", method, target, got.StatusCode, got.body, status, reason, message)
	}
}
