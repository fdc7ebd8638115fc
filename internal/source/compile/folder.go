//go:build unix

// Package compile has the steps of a build that simmer run takes as the cluster does: a
// build script, TypeScript and Go. It links esbuild, so only the CLI and simmer-source import it.
package compile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/x/charset"
)

// A Folder holds a copy of a source, which is built in place.
type Folder struct {
	// Dir is an absolute path.
	Dir string
	// Env is the whole environment of the tools. Of two values, the last counts.
	Env []string
	Log io.Writer
}

// LookupEnv is os.LookupEnv for the tools' environment.
func (f Folder) LookupEnv(name string) (string, bool) {
	for _, pair := range slices.Backward(f.Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Getenv is os.Getenv for the tools' environment.
func (f Folder) Getenv(name string) string {
	value, _ := f.LookupEnv(name)
	return value
}

// Run logs a command, and runs it in the folder.
func (f Folder) Run(ctx context.Context, command ...string) error {
	fmt.Fprintln(f.Log, "+", strings.Join(command, " "))
	return f.run(ctx, f.Log, command...)
}

func (f Folder) run(ctx context.Context, stdout io.Writer, command ...string) error {
	args := slices.Concat(f.find(command[0]), command[1:])
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = f.Dir, slices.Concat(f.Env, []string{"PWD=" + f.Dir}), stdout, f.Log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A daemon that the build leaves behind, as Gradle does, keeps the log open.
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch name := filepath.Base(command[0]); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case exited && exit.ExitCode() < 0:
		return fmt.Errorf("%s ended with %w; if it ran out of memory, raise spec.build.resources", name, err)
	case exited:
		return fmt.Errorf("%s failed with %w", name, err)
	default:
		return fmt.Errorf("cannot run the build: %w; the program must be in the image or the source, "+
			"and a script needs Unix line endings and a #! line that names a program in the image", err)
	}
}

// find returns the command that starts a program of the source, or one on the tools' PATH.
// If there is no such program, running it says so.
func (f Folder) find(program string) []string {
	if strings.Contains(program, "/") {
		if filepath.IsLocal(program) {
			_ = os.Chmod(filepath.Join(f.Dir, program), 0o755) // Windows keeps no exec bits.
		}
		return []string{program}
	}
	for _, dir := range filepath.SplitList(f.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, program))
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		// A script's first line names env, which a small image lacks.
		if script, err := filepath.EvalSymlinks(path); err == nil && strings.HasSuffix(script, ".js") {
			return append(f.find("node"), script)
		}
		return []string{path}
	}
	return []string{program}
}

// ToUTF8 rewrites those of the files that were saved with a byte order mark. Other encodings
// are the tool's to read: pip takes a coding line.
func (f Folder) ToUTF8(names ...string) error {
	for _, name := range names {
		path := filepath.Join(f.Dir, name)
		saved, err := os.ReadFile(path)
		if text := charset.DecodeAny(saved); err == nil && !bytes.Equal(text, saved) {
			err = os.WriteFile(path, text, 0o644)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return prepare.Fail(api.ReasonInvalidSource, "%s: %v", name, err)
		}
	}
	return nil
}

func (f Folder) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(f.Dir, name))
	return err == nil
}
