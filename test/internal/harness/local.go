package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
)

var servingAt = regexp.MustCompile(`simmer: serving \S+ at http://([0-9.]+:[0-9]+)`)

// RunLocally starts simmer run in dir, with env added to its variables, and stops it when the test ends.
// It returns where that listens, and a function that returns its output so far.
func (h *Harness) RunLocally(dir string, env []string, args ...string) (at Endpoint, output func() string) {
	h.t.Helper()
	log, err := os.Create(filepath.Join(h.t.TempDir(), "log"))
	h.Must(err)
	defer log.Close()
	output = func() string {
		text, _ := os.ReadFile(log.Name()) // It is there until the test ends.
		return string(text)
	}
	command := exec.Command("simmer", append([]string{"run", "--port", "0"}, args...)...)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, append(os.Environ(), env...), log, log
	h.Must(command.Start())
	h.t.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGINT) // It may have exited.
		if err := command.Wait(); err != nil || h.t.Failed() {
			h.t.Errorf("simmer run ended with %v:\n%s", err, output())
		}
	})
	return h.AwaitLocalEndpoint(output), output
}

// AwaitLocalEndpoint returns where simmer run says, in its output, that it listens.
func (h *Harness) AwaitLocalEndpoint(output func() string) (at Endpoint) {
	h.t.Helper()
	h.Eventually("simmer run listens", func() error {
		match := servingAt.FindStringSubmatch(output())
		if match == nil {
			return fmt.Errorf("it has said %q", output())
		}
		at = Endpoint(match[1])
		return nil
	})
	return at
}
