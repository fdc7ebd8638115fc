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
)

// pythonPackages is where the Python loader looks for a function's packages. Apart
// from the code, they cannot be mistaken for its entry point.
const pythonPackages = ".python_packages"

// errNoInstaller gives the remedy for an image that lacks a tool.
var errNoInstaller = errors.New("add it to the image, or set spec.build.image; or set spec.build.disabled if the image has the dependencies")

// installers give the command for each file that lists dependencies. None needs a shell.
var installers = map[string]func(*workshop, context.Context) ([]string, error){
	prepare.Requirements: (*workshop).pip,
	prepare.PackageJSON:  (*workshop).npm,
}

// install is the default build. Of two kinds of dependencies it skips one that the
// image has no tool for, since that image could not run them either.
func (w *workshop) install(ctx context.Context) error {
	if err := os.Rename(w.source, w.deploy); err != nil {
		return err
	}
	var missing []error
	for _, file := range w.Install {
		command, err := installers[file](w, ctx)
		if errors.Is(err, errNoInstaller) {
			missing = append(missing, err)
			continue
		} else if err != nil {
			return err
		}
		if err := toUTF8(filepath.Join(w.deploy, file)); err != nil {
			return prepare.Fail(api.ReasonInvalidSource, "%s: %v", file, err)
		}
		if err := w.run(ctx, w.deploy, command...); err != nil {
			return fmt.Errorf("install what %s lists: %w", file, err)
		}
	}
	if len(missing) == len(w.Install) {
		return errors.Join(missing...)
	}
	return nil
}

func (w *workshop) pip(ctx context.Context) ([]string, error) {
	const probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pip'))"
	if exec.CommandContext(ctx, "python3", "-c", probe).Run() != nil {
		return nil, fmt.Errorf("the image has no python3 with pip to install %s; %w", prepare.Requirements, errNoInstaller)
	}
	// With this set, bytecode is checked by hash and not by the file's time, which
	// packing loses. Otherwise every cold start would compile every module.
	w.env = slices.Insert(w.env, 0, "SOURCE_DATE_EPOCH=315532800", "PIP_ROOT_USER_ACTION=ignore")
	target := "."
	if w.Runtime == api.RuntimePython {
		target = pythonPackages
	}
	return []string{"python3", "-m", "pip", "install", "--no-input", "--no-cache-dir", "--disable-pip-version-check",
		"--progress-bar=off", "--target", target, "--requirement", prepare.Requirements}, nil
}

func (w *workshop) npm(context.Context) ([]string, error) {
	path, err := exec.LookPath("npm")
	if err != nil {
		return nil, fmt.Errorf("the image has no npm to install %s; %w", prepare.PackageJSON, errNoInstaller)
	}
	command := []string{"npm"}
	// The script's first line names env, which a small image lacks.
	if script, err := filepath.EvalSymlinks(path); err == nil && strings.HasSuffix(script, ".js") {
		command = []string{"node", script}
	}
	verb := "install"
	for _, lock := range []string{"package-lock.json", "npm-shrinkwrap.json"} {
		switch err := toUTF8(filepath.Join(w.deploy, lock)); {
		case err == nil:
			verb = "ci"
		case !errors.Is(err, fs.ErrNotExist):
			return nil, prepare.Fail(api.ReasonInvalidSource, "%s: %v", lock, err)
		}
	}
	return append(command, verb, "--omit=dev", "--no-audit", "--no-fund", "--no-update-notifier"), nil
}

// toUTF8 rewrites a file that was saved with a byte order mark. Other encodings are
// the package manager's to read: pip takes a coding line.
func toUTF8(path string) error {
	saved, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, err := charset.Decode(saved)
	if err != nil && !errors.Is(err, charset.ErrNotUTF8) {
		return err
	}
	if bytes.Equal(text, saved) {
		return nil
	}
	return os.WriteFile(path, text, 0o644)
}
