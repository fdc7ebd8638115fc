package process

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
)

func shell(t *testing.T, script string) Command {
	return Command{Args: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}, Dir: t.TempDir()}
}

// running is false for a zombie, which is not this process's to collect.
func running(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

func awaitEnd(t *testing.T, pid string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); running(pid); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("process %s still runs", pid)
		}
	}
}

func TestProgramGetsItsInputAndReportsHowItEnded(t *testing.T) {
	t.Parallel()
	input := strings.Repeat("x", 1<<20)
	for script, want := range map[string]struct{ output, complaint, err string }{
		"cat":                             {output: input},
		"echo unread":                     {output: "unread\n"},
		"printf 0123456789 >&2; exit 3":   {complaint: "6789", err: "exited with status 3"},
		"printf 'é123' >&2; kill -9 $$":   {complaint: "123", err: "was ended by signal 9 (killed)"},
		"yes >&2 & yes | head -c 2000000": {err: "the output is too large: the limit is 1048576 bytes"},
	} {
		cmd, tail := shell(t, script), &Tail{Size: 4}
		cmd.Stdin, cmd.Stderr = strings.NewReader(input), tail
		output, err := Output(t.Context(), cmd, len(input))
		if (err == nil) != (want.err == "") || err != nil && err.Error() != want.err {
			t.Errorf("%s: got the error %v, want %q", script, err, want.err)
		}
		if !errors.Is(err, ErrOutputTooLarge) && (string(output) != want.output || tail.String() != want.complaint) {
			t.Errorf("%s: got %.20q and the complaint %q", script, output, tail)
		}
	}
}

func TestMissingProgramIsNamed(t *testing.T) {
	t.Parallel()
	err := Run(t.Context(), Command{Args: []string{"/absent"}})
	if !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "/absent") {
		t.Errorf("got %v", err)
	}
}

func TestStoppingEndsTheWholeTree(t *testing.T) {
	t.Parallel()
	const stubborn = `sh -c 'trap "" TERM; echo $$; exec sleep 100'`
	for name, script := range map[string]string{
		"child":                   stubborn + " & wait",
		"orphan":                  "(" + stubborn + " &); sleep 100",
		"orphan in another group": "(timeout 100 " + stubborn + " &); sleep 100",
		"child in a new session":  "setsid " + stubborn + " & wait",
		"the program itself":      "exec " + stubborn,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancelCause(t.Context())
			r, w := io.Pipe()
			cmd := shell(t, script)
			cmd.Stdout, cmd.Grace = w, 20*time.Millisecond
			done := make(chan error)
			go func() { done <- Run(ctx, cmd) }()
			pid, _ := bufio.NewReader(r).ReadString('\n')
			pid = strings.TrimSpace(pid)
			if !running(pid) {
				t.Fatalf("process %q does not run", pid)
			}
			cause := errors.New("enough")
			cancel(cause)
			if err := <-done; !errors.Is(err, cause) {
				t.Errorf("got %v, want the context's cause", err)
			}
			awaitEnd(t, pid)
		})
	}
}

func TestWhatAProgramLeavesBehindIsKilledUnlessItIsADaemon(t *testing.T) {
	t.Parallel()
	output, err := Output(t.Context(), shell(t, `sleep 100 & echo $!
setsid sh -c 'echo $$; touch detached; exec sleep 100' &
until [ -e detached ]; do sleep 0.01; done`), 100)
	pids := strings.Fields(string(output))
	if err != nil || len(pids) != 2 {
		t.Fatalf("got %q, %v", output, err)
	}
	awaitEnd(t, pids[0])
	if daemon, _ := strconv.Atoi(pids[1]); !running(pids[1]) || syscall.Kill(daemon, syscall.SIGKILL) != nil {
		t.Error("the daemon was killed")
	}
}

type slowWriter struct{ written int }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(2 * outputGrace)
	w.written += len(p)
	return len(p), nil
}

func TestSlowReaderLosesNoOutput(t *testing.T) {
	t.Parallel()
	cmd, out := shell(t, "head -c 60000 /dev/zero"), &slowWriter{}
	cmd.Stdout = out
	if err := Run(t.Context(), cmd); err != nil || out.written != 60000 {
		t.Errorf("got %d bytes and %v", out.written, err)
	}
}

func TestBrokenInputIsNotTakenForAWholeOne(t *testing.T) {
	t.Parallel()
	cmd := shell(t, "cat; touch finished")
	cmd.Stdin = io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := Run(t.Context(), cmd); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(filepath.Join(cmd.Dir, "finished")); err == nil {
		t.Error("the program saw the end of its input")
	}
}
