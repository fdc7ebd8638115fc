package build

import (
	"cmp"
	"context"
	_ "embed" // For the check of native modules.
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
)

const python = "python3"

//go:embed native.py
var checkPythonModules string

var pipInstall = []string{python, "-m", "pip", "install", "--no-input", "--no-cache-dir", "--disable-pip-version-check", "--progress-bar=off"}

func (w *workspace) buildPython(ctx context.Context, project prepare.Project) error {
	// With SOURCE_DATE_EPOCH, bytecode is checked by hash and not by the file's time,
	// which packing loses. Otherwise every cold start would compile every module.
	w.setDefaults("SOURCE_DATE_EPOCH=315532800", "PIP_ROOT_USER_ACTION=ignore")
	if err := w.folder().ToUTF8(runtimes.StepRequirements, runtimes.StepPyproject, runtimes.StepUV); err != nil {
		return err
	}
	file, install := runtimes.StepPyproject, w.installPyproject
	if w.has(runtimes.StepRequirements) {
		file, install = runtimes.StepRequirements, w.installRequirements
	}
	if project.HasPythonPackages() && w.usePythonPackages(ctx) {
		return nil
	}
	if err := install(ctx, project); err != nil {
		return fmt.Errorf("install what %s lists: %w", file, err)
	}
	return nil
}

// usePythonPackages reports whether the loader would find the source's own packages, and this image can run them.
func (w *workspace) usePythonPackages(ctx context.Context) bool {
	if w.Runtime == "" {
		return false
	}
	if unfit, err := w.ask(ctx, nil, python, "-I", "-c", checkPythonModules, runtimes.PythonPackages); err != nil || unfit != "" {
		w.logf("%s is installed again, because %s is not made for this image", runtimes.PythonPackages, cmp.Or(unfit, "it"))
		return false
	}
	w.logf("%s has every dependency, and is used as it is", runtimes.PythonPackages)
	return true
}

func (w *workspace) installRequirements(ctx context.Context, _ prepare.Project) error {
	if w.exists(runtimes.StepUV) {
		w.logf("%s is not used, because there is a %s", runtimes.StepUV, runtimes.StepRequirements)
	}
	// Apart from the code, packages cannot be mistaken for its entry point.
	target := runtimes.PythonPackages
	if w.Runtime != api.RuntimePython && (w.Runtime == "" || !w.exists(target)) {
		target = "."
	}
	return w.pip(ctx, target, "--requirement", runtimes.StepRequirements)
}

// pip installs what the arguments ask for into target, unless that has it all.
func (w *workspace) pip(ctx context.Context, target string, args ...string) error {
	if _, err := w.ask(ctx, nil, python, "-I", "-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pip'))"); err != nil {
		return fmt.Errorf("the image has no python3 with pip; %w", errNoTool)
	}
	if target == runtimes.PythonPackages && w.exists(target) {
		offline := []string{"PYTHONPATH=" + target, "PIP_BREAK_SYSTEM_PACKAGES=1"}
		// With nothing to install, pip has weighed the extras and markers that the survey cannot.
		if out, err := w.ask(ctx, offline, slices.Concat(pipInstall, []string{"--dry-run", "--no-index"}, args)...); err == nil &&
			!slices.Contains(args, ".") && !strings.Contains(out, "Would install") && w.usePythonPackages(ctx) {
			return nil
		}
		if err := w.removeDistributions(); err != nil {
			return err
		}
		args = append([]string{"--upgrade"}, args...) // Or pip would leave each folder that is there.
	}
	return w.do(ctx, nil, slices.Concat(pipInstall, []string{"--target", target}, args)...)
}

// removeDistributions drops the records of what was installed, which pip would leave beside the new ones.
func (w *workspace) removeDistributions() error {
	entries, err := os.ReadDir(filepath.Join(w.deploy, runtimes.PythonPackages))
	for _, entry := range entries {
		if err == nil && filepath.Ext(entry.Name()) == ".dist-info" {
			err = os.RemoveAll(filepath.Join(w.deploy, runtimes.PythonPackages, entry.Name()))
		}
	}
	return err
}

func (w *workspace) installPyproject(ctx context.Context, project prepare.Project) error {
	pyproject, err := prepare.ParsePyproject(w.read(runtimes.StepPyproject))
	if err != nil {
		return prepare.Fail(api.ReasonInvalidSource, "%s: %v", runtimes.StepPyproject, err)
	}
	itself := project.InstallsItself(pyproject)
	if uv := pyproject.Tool.UV; w.has(runtimes.StepUV) || len(uv.Sources)+len(uv.Index) > 0 || uv.IndexURL != "" {
		return w.installWithUV(ctx, pyproject, itself)
	}
	args, err := w.poetrySettings(pyproject)
	if err != nil {
		return err
	}
	requirements := pyproject.Project.Dependencies
	switch {
	case itself:
		requirements = []string{"."}
	case len(requirements) == 0:
		if requirements, err = poetryRequirements(pyproject); err != nil || len(requirements) == 0 {
			return err
		}
	}
	return w.pip(ctx, runtimes.PythonPackages, slices.Concat(args, []string{"--"}, requirements)...)
}

// installWithUV goes by way of a pylock.toml, since uv syncs only a virtual environment.
// That file keeps the address and the checksum of each locked package.
func (w *workspace) installWithUV(ctx context.Context, pyproject prepare.Pyproject, itself bool) error {
	interpreter, err := exec.LookPath(python)
	if err != nil {
		return fmt.Errorf("the image has no python3; %w", errNoTool)
	}
	uv, err := w.findUV(ctx, pyproject)
	if err != nil {
		return err
	}
	w.setDefaults("UV_NO_PROGRESS=1", "UV_LINK_MODE=copy", "UV_CACHE_DIR="+w.tools("uv-cache"), "UV_PYTHON_DOWNLOADS=never")
	const exported = "pylock.simmer.toml" // Its paths are relative to the project.
	defer os.Remove(filepath.Join(w.deploy, exported))
	export := []string{uv, "export", "--quiet", "--python", interpreter, "--no-dev", "--no-editable", "--format", "pylock.toml", "--output-file", exported}
	if w.has(runtimes.StepUV) {
		export = append(export, "--locked")
	}
	if !itself {
		export = append(export, "--no-emit-project")
	}
	if err := w.do(ctx, nil, export...); err != nil {
		return err
	}
	return w.do(ctx, nil, uv, "pip", "install", "--python", interpreter, "--target", runtimes.PythonPackages,
		"--reinstall", "--compile-bytecode", "--requirements", exported)
}

// findUV returns the image's uv, or else one from the index that the project names.
func (w *workspace) findUV(ctx context.Context, pyproject prepare.Pyproject) (string, error) {
	settings := pyproject.Tool.UV
	if uv, err := exec.LookPath("uv"); err == nil {
		return uv, nil
	}
	versions := cmp.Or(settings.RequiredVersion, ">=0.8,<1")
	if versions[0] >= '0' && versions[0] <= '9' {
		versions = "==" + versions
	}
	index := cmp.Or(w.folder().Getenv("UV_DEFAULT_INDEX"), w.folder().Getenv("UV_INDEX_URL"))
	for _, candidate := range settings.Index {
		if candidate.Default {
			index = cmp.Or(index, candidate.URL)
		}
	}
	w.usePipIndex(cmp.Or(index, settings.IndexURL))
	if err := w.pip(ctx, w.tools("uv"), "uv"+versions); err != nil {
		return "", fmt.Errorf("get uv, which the image lacks: %w", err)
	}
	return filepath.Join(w.tools("uv"), "bin", "uv"), nil
}

// usePipIndex makes an index that the project names, if it names one, pip's default.
// It is no argument, since the log shows those, and it may have a password.
func (w *workspace) usePipIndex(index string) {
	address, err := url.Parse(index)
	if err != nil || index == "" {
		return
	}
	w.setDefaults("PIP_INDEX_URL=" + index)
	if address.Scheme == "http" {
		w.setDefaults("PIP_TRUSTED_HOST=" + address.Host)
	}
}
