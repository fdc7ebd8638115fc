package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

// A Background is a simmer command that runs beside the test.
type Background struct {
	h       *Harness
	command *exec.Cmd
	log     string
	// read is how much of the output Await has passed.
	read int
}

// Start runs the CLI in the test's namespace until Stop, or until the test ends.
func (h *Harness) Start(args ...string) *Background {
	h.t.Helper()
	log, err := os.Create(filepath.Join(h.t.TempDir(), "output"))
	h.Must(err)
	defer log.Close()
	ctx, kill := context.WithCancel(h.Context())
	command := exec.CommandContext(ctx, "simmer", slices.Concat([]string{"--namespace", h.Namespace}, args)...)
	command.Stdout, command.Stderr = log, log
	h.t.Cleanup(func() {
		kill()
		_ = command.Wait() // It was killed, or Stop has checked it.
	})
	h.Must(command.Start())
	return &Background{h: h, command: command, log: log.Name()}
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
	b.h.Eventually("simmer prints "+pattern, func() error {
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
		b.h.t.Fatalf("simmer ended with %v after %v:\n%s", err, signal, b.Output())
	}
}
