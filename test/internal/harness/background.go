package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

// A Background is a program that runs beside the test.
type Background struct {
	h       *Harness
	name    string
	command *exec.Cmd
	log     string
	// read is how much of the output Await has passed.
	read int
}

// Start runs the CLI in the test's namespace until Stop, or until the test ends.
func (h *Harness) Start(args ...string) *Background {
	h.t.Helper()
	return h.StartCommand(exec.Command("simmer", slices.Concat([]string{"--namespace", h.Namespace}, args)...))
}

// StartCommand runs any program until Stop, or until the test ends. A test that fails shows the end of its output.
func (h *Harness) StartCommand(command *exec.Cmd) *Background {
	h.t.Helper()
	log, err := os.Create(filepath.Join(h.t.TempDir(), "output"))
	h.Must(err)
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	h.Must(command.Start())
	b := &Background{h: h, name: filepath.Base(command.Args[0]), command: command, log: log.Name()}
	h.t.Cleanup(func() {
		_ = command.Process.Kill() // It may have ended by itself.
		_ = command.Wait()
		if h.t.Failed() {
			h.t.Logf("%s printed:\n%s", b.name, h.Run("tail", "--lines=40", b.log))
		}
	})
	return b
}

// Output returns what the command has printed on both streams.
func (b *Background) Output() string {
	b.h.t.Helper()
	output, err := os.ReadFile(b.log)
	b.h.Must(err)
	return string(output)
}

// Await waits for output that follows the last match, and returns the pattern's last group.
func (b *Background) Await(pattern string) (group string) {
	b.h.t.Helper()
	wanted := regexp.MustCompile(pattern)
	b.h.Eventually(b.name+" prints "+pattern, func() error {
		output := b.Output()
		at := wanted.FindStringSubmatchIndex(output[b.read:])
		if at == nil {
			return fmt.Errorf("it printed:\n%s", output)
		}
		group = output[b.read:][at[len(at)-2]:at[len(at)-1]]
		b.read += at[1]
		return nil
	})
	return group
}

// Stop sends a signal, and checks that the command then ends without an error.
func (b *Background) Stop(signal os.Signal) {
	b.h.t.Helper()
	b.h.Must(b.command.Process.Signal(signal))
	if err := b.command.Wait(); err != nil {
		b.h.t.Fatalf("%s ended with %v after %v", b.name, err, signal)
	}
}
