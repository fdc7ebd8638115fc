package build

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/source/compile"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/x/charset"
	"simmer.dev/simmer/runtimes"
)

// errNoTool gives the remedy for an image that lacks a tool.
var errNoTool = errors.New("use a pool whose image has it, or set spec.build.image (--build-image); or set spec.build.disabled (--no-build) if the source runs as it is")

// A language is one part of the default build. It runs if the build has any of its steps.
type language struct {
	steps []string
	build func(*workspace, context.Context, prepare.Project) error
}

// A Go program may embed what a build script makes, so it comes last.
var languages = []language{
	{[]string{runtimes.StepRequirements, runtimes.StepPyproject}, (*workspace).buildPython},
	{[]string{runtimes.StepPackage, runtimes.StepScript, runtimes.StepTypeScript}, (*workspace).buildNode},
	{[]string{runtimes.StepGo}, (*workspace).buildGo},
}

// install is the default build, of the source in dir. Of several languages it skips one that
// the image has no tool for, since that image could not run it either.
func (w *workspace) install(ctx context.Context, dir string) error {
	if err := os.Rename(dir, w.deploy); err != nil {
		return err
	}
	project, err := prepare.Unpacked(os.DirFS(w.deploy))
	if err != nil {
		return prepare.Fail(api.ReasonInvalidSource, "%v", err)
	}
	var missing []error
	var built bool
	for _, language := range languages {
		if !slices.ContainsFunc(language.steps, w.has) {
			continue
		}
		switch err := language.build(w, ctx, project); {
		case errors.Is(err, errNoTool):
			missing = append(missing, err)
		case err != nil:
			return err
		default:
			built = true
		}
	}
	if !built {
		return errors.Join(missing...)
	}
	for _, err := range missing {
		w.logf("skipped: %v", err)
	}
	return nil
}

func (w *workspace) has(step string) bool { return slices.Contains(w.Install, step) }

func (w *workspace) logf(format string, args ...any) { fmt.Fprintf(w.log, format+"\n", args...) }

// folder is the result, for the steps that simmer run shares.
func (w *workspace) folder() compile.Folder {
	return compile.Folder{Dir: w.deploy, Env: w.env, Log: w.log}
}

// do runs a tool in the result's folder, with env laid over the build's variables.
func (w *workspace) do(ctx context.Context, env []string, command ...string) error {
	folder := w.folder()
	folder.Env = slices.Concat(w.env, env)
	return folder.Run(ctx, command...)
}

// ask returns what a command prints, and keeps it out of the log.
func (w *workspace) ask(ctx context.Context, env []string, command ...string) (string, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env = w.deploy, slices.Concat(w.env, env)
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

// setDefaults gives values to the variables that the build's own settings leave unset.
func (w *workspace) setDefaults(env ...string) { w.env = slices.Concat(env, w.env) }

// tools returns a path outside the result, for what only the build needs.
func (w *workspace) tools(name string) string { return filepath.Join(filepath.Dir(w.deploy), name) }

func (w *workspace) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(w.deploy, name))
	return err == nil
}

// read returns a file of the result as UTF-8, or nil if it cannot be read.
func (w *workspace) read(name string) []byte {
	saved, _ := os.ReadFile(filepath.Join(w.deploy, name))
	return charset.DecodeAny(saved)
}

func (w *workspace) buildGo(ctx context.Context, _ prepare.Project) error {
	if _, err := exec.LookPath("go"); err == nil {
		return w.folder().Go(ctx)
	}
	// A handler or a command may name a program that was compiled into a folder.
	for _, pattern := range []string{"*/*", "*/*/*"} {
		names, _ := fs.Glob(os.DirFS(w.deploy), pattern) // The patterns are valid.
		for _, name := range names {
			if _, err := buildinfo.ReadFile(filepath.Join(w.deploy, name)); err == nil {
				w.logf("the image has no Go, and %s is compiled already, so the source is used as it is", name)
				return nil
			}
		}
	}
	return fmt.Errorf("the image has no Go to compile the module in go.mod, as golang:1.26 has; %w", errNoTool)
}
