//go:build unix

package local

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/runtimes"
)

// stopGrace is how long the calls that are running may hold up a reload.
const stopGrace = time.Second

// A loader is the command that starts one. Its Dir is the project's folder, and it has no Args
// for the exec runtime.
type loader struct {
	process.Command
	supervisor []string
}

// installLoader writes the runtime's loader into scratch, and finds what it needs on this machine.
func installLoader(config Config, scratch string) (loader, error) {
	project, err := filepath.Abs(config.Source)
	if err != nil {
		return loader{}, err
	}
	if info, err := os.Stat(project); err != nil || !info.IsDir() {
		project = filepath.Dir(project)
	}
	l := loader{supervisor: config.Supervisor, Command: process.Command{
		Dir: project, Env: os.Environ(), Stdout: config.Stdout, Stderr: config.Stderr, Grace: stopGrace,
	}}
	l.addProjectPaths()
	runtime, _ := runtimes.Lookup(config.Runtime)
	if !runtime.Interpreted() {
		return l, nil
	}
	dir := filepath.Join(scratch, "loader")
	if err := os.CopyFS(dir, runtime.Loader()); err != nil {
		return l, err
	}
	l.Args = runtime.LoaderCommand(dir)
	if len(config.Interpreter) > 0 {
		l.Args = slices.Concat(config.Interpreter, l.Args[len(l.Args)-1:])
	} else if found := findUpwards(project, runtime.Local.Interpreter); len(found) > 0 {
		l.Args[0] = found[0]
	}
	if config.Debug {
		l.enableDebugger(runtime.Local, config.Stdin)
	}
	interpreter, err := exec.LookPath(l.Args[0])
	if err != nil {
		return l, fmt.Errorf("the %s runtime needs %s; install it, or name another interpreter after --: %w", config.Runtime, l.Args[0], err)
	}
	l.Args[0], err = filepath.Abs(interpreter)
	return l, err
}

// addProjectPaths lets a copy of the project find the programs and packages that the project does.
// A command may be in any language, whatever the runtime.
func (l *loader) addProjectPaths() {
	var programs []string
	for _, runtime := range runtimes.All() {
		programs = append(programs, findUpwards(l.Dir, runtime.Local.ProgramsDir)...)
		l.prependPaths(runtime.Local.PackagesEnv, findUpwards(l.Dir, runtime.Local.PackagesDir))
	}
	l.prependPaths("PATH", programs)
}

// prependPaths puts folders at the front of the list in a variable.
func (l *loader) prependPaths(variable string, folders []string) {
	if len(folders) == 0 {
		return
	}
	folders = append(folders, filepath.SplitList(os.Getenv(variable))...)
	l.Env = slices.DeleteFunc(l.Env, func(pair string) bool { return strings.HasPrefix(pair, variable+"=") })
	l.Env = append(l.Env, variable+"="+strings.Join(folders, string(filepath.ListSeparator)))
}

// enableDebugger adds the runtime's flag, unless the user gave a form of it.
func (l *loader) enableDebugger(local runtimes.Local, stdin io.Reader) {
	if local.DebugStdin {
		l.Stdin = stdin
	}
	if local.DebugFlag != "" && !slices.ContainsFunc(l.Args, func(arg string) bool { return strings.HasPrefix(arg, local.DebugFlag) }) {
		l.Args = slices.Insert(l.Args, len(l.Args)-1, local.DebugFlag)
	}
}

// findUpwards returns each path at which dir or a folder above it has name, the nearest first.
func findUpwards(dir, name string) (found []string) {
	if name == "" {
		return nil
	}
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			found = append(found, filepath.Join(dir, name))
		}
		if dir == filepath.Dir(dir) {
			return found
		}
	}
}
