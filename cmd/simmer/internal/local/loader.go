//go:build unix

package local

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/runtimes"
)

// stopTime is how long the calls that are running may hold up a reload.
const stopTime = time.Second

// A loader is the command that starts one, less its flags. Its Dir is the project's folder.
type loader struct{ process.Command }

// installLoader writes the runtime's loader into scratch, and finds what it needs on this machine.
func installLoader(config Config, scratch string) (loader, error) {
	project, err := filepath.Abs(config.Source)
	if err != nil {
		return loader{}, err
	}
	if info, err := os.Stat(project); err != nil || !info.IsDir() {
		project = filepath.Dir(project)
	}
	l := loader{process.Command{
		Args: config.ExecLoader, Dir: project, Env: os.Environ(), Stdout: config.Stdout, Stderr: config.Stderr, Grace: stopTime,
	}}
	files, embedded := runtimes.Files(config.Runtime)
	if !embedded {
		return l, nil
	}
	dir := filepath.Join(scratch, "loader")
	if err := os.CopyFS(dir, files); err != nil {
		return l, err
	}
	l.Args = runtimes.Command(config.Runtime, dir)
	if len(config.Interpreter) > 0 {
		l.Args = slices.Concat(config.Interpreter, l.Args[len(l.Args)-1:])
	}
	switch config.Runtime {
	case api.RuntimePython:
		if found := findUpwards(project, ".venv/bin/python3"); len(found) > 0 && len(config.Interpreter) == 0 {
			l.Args[0] = found[0]
		}
		if config.Debug {
			l.Stdin = config.Stdin
		}
	case api.RuntimeNode:
		l.addToNodePath(findUpwards(project, "node_modules"))
		if config.Debug && !slices.ContainsFunc(l.Args, func(arg string) bool { return strings.HasPrefix(arg, "--inspect") }) {
			l.Args = slices.Insert(l.Args, len(l.Args)-1, "--inspect")
		}
	}
	interpreter, err := exec.LookPath(l.Args[0])
	if err != nil {
		return l, fmt.Errorf("the %s runtime needs %s; install it, or name another interpreter after --: %w", config.Runtime, l.Args[0], err)
	}
	l.Args[0], err = filepath.Abs(interpreter)
	return l, err
}

// addToNodePath lets a copy of the project find the packages that the project does.
func (l *loader) addToNodePath(folders []string) {
	const prefix = "NODE_PATH="
	folders = append(folders, filepath.SplitList(os.Getenv("NODE_PATH"))...)
	l.Env = slices.DeleteFunc(l.Env, func(pair string) bool { return strings.HasPrefix(pair, prefix) })
	l.Env = append(l.Env, prefix+strings.Join(folders, string(filepath.ListSeparator)))
}

// findUpwards returns each path at which dir or a folder above it has name, the nearest first.
func findUpwards(dir, name string) (found []string) {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			found = append(found, filepath.Join(dir, name))
		}
		if dir == filepath.Dir(dir) {
			return found
		}
	}
}
