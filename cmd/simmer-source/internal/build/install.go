package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/x/charset"
	"simmer.dev/simmer/runtimes"
)

// errNoInstaller gives the remedy for an image that lacks a tool.
var errNoInstaller = errors.New("add it to the image, or set spec.build.image; or set spec.build.disabled if the image has the dependencies")

// install is the default build. Of two kinds of dependencies it skips one that the
// image has no tool for, since that image could not run them either.
func (w *workspace) install(ctx context.Context) error {
	if err := os.Rename(w.source, w.deploy); err != nil {
		return err
	}
	var missing []error
	for _, file := range w.Install {
		manager := runtimes.PackageManagers()[file]
		command, err := w.prepareInstall(ctx, manager)
		if errors.Is(err, errNoInstaller) {
			missing = append(missing, err)
			continue
		} else if err != nil {
			return err
		}
		if err := toUTF8(filepath.Join(w.deploy, file)); err != nil {
			return prepare.Fail(api.ReasonInvalidSource, "%s: %v", file, err)
		}
		w.env = slices.Concat(manager.Env, w.env)
		if err := w.run(ctx, w.deploy, command...); err != nil {
			return fmt.Errorf("install what %s lists: %w", file, err)
		}
	}
	if len(missing) == len(w.Install) {
		return errors.Join(missing...)
	}
	return nil
}

// prepareInstall returns the manager's command, and converts its lock files to UTF-8.
func (w *workspace) prepareInstall(ctx context.Context, manager runtimes.PackageManager) ([]string, error) {
	program, err := exec.LookPath(manager.Program)
	if err == nil && manager.Probe != nil {
		err = exec.CommandContext(ctx, program, manager.Probe...).Run()
	}
	if err != nil {
		return nil, fmt.Errorf("the image has no %s to install %s; %w", manager.Name, manager.File, errNoInstaller)
	}
	command := []string{manager.Program}
	// A script's first line names env, which a small image lacks.
	if script, err := filepath.EvalSymlinks(program); err == nil && strings.HasSuffix(script, ".js") {
		command = []string{"node", script}
	}
	var locked bool
	for _, lock := range manager.LockFiles {
		switch err := toUTF8(filepath.Join(w.deploy, lock)); {
		case err == nil:
			locked = true
		case !errors.Is(err, fs.ErrNotExist):
			return nil, prepare.Fail(api.ReasonInvalidSource, "%s: %v", lock, err)
		}
	}
	runtime, _ := runtimes.Lookup(w.Runtime)
	return append(command, manager.Args(locked, runtime.Packages.File == manager.File)...), nil
}

// toUTF8 rewrites a file that was saved with a byte order mark. Other encodings are
// the package manager's to read: pip takes a coding line.
func toUTF8(path string) error {
	saved, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text := charset.DecodeAny(saved)
	if bytes.Equal(text, saved) {
		return nil
	}
	return os.WriteFile(path, text, 0o644)
}
