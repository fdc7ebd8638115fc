package build

import (
	"cmp"
	"context"
	_ "embed" // For the check of native modules.
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
)

//go:embed native.cjs
var checkNodeModules string

func (w *workspace) buildNode(ctx context.Context, project prepare.Project) error {
	var script string
	if w.has(runtimes.StepScript) {
		script = w.folder().ScriptName()
	}
	var prune []string
	if w.has(runtimes.StepPackage) || script != "" {
		var err error
		if prune, err = w.installNodeModules(ctx, project, script); err != nil {
			return fmt.Errorf("install what package.json lists: %w", err)
		}
	}
	if err := w.folder().JavaScript(ctx, project, w.Install); err != nil {
		return err
	}
	if prune != nil {
		if err := w.do(ctx, nil, prune...); err != nil {
			return fmt.Errorf("remove the dev dependencies: %w", err)
		}
	}
	return nil
}

// installNodeModules installs what the function needs, and what the script of that name does, if
// there is one. It returns the command that removes the latter, or nil.
func (w *workspace) installNodeModules(ctx context.Context, project prepare.Project, script string) (prune []string, err error) {
	if err := w.toUTF8(slices.Concat(prepare.NPMLocks, []string{runtimes.StepPackage, runtimes.StepPNPM, runtimes.StepYarn})...); err != nil {
		return nil, err
	}
	manifest, err := project.Manifest()
	dev := script != ""
	nothingListed := err == nil && !w.has(runtimes.StepPackage) && len(manifest.DevDependencies) == 0
	fit := !project.HasNativeNodeModules() || w.nodeModulesFit(ctx)
	ready := nothingListed || fit && project.HasNodeModules(dev)
	if ready && !nothingListed {
		w.logf("node_modules has every dependency, and is used as it is")
	}
	if ready && !dev {
		return nil, nil
	}
	if _, err := exec.LookPath("npm"); err != nil && !w.has(runtimes.StepPNPM) && !w.has(runtimes.StepYarn) {
		return nil, fmt.Errorf("the image has no npm; %w", errNoTool)
	}
	m := w.chooseManager(manifest)
	if ready && !strings.Contains(fmt.Sprint(manifest.Scripts), m.program+" ") {
		return nil, nil
	}
	if err := w.provide(ctx, m); err != nil || ready {
		return nil, err
	}
	// npm completes a tree of its own, which may hold a package that no registry has.
	if !fit || m.program != "npm" || w.exists(runtimes.NodeModules+"/.pnpm") {
		if err := os.RemoveAll(filepath.Join(w.deploy, runtimes.NodeModules)); err != nil {
			return nil, err
		}
	}
	w.env = append(w.env, m.env...)
	commands := m.production
	if dev {
		commands, prune = [][]string{m.development}, m.prune
	}
	for _, command := range commands {
		if err := w.do(ctx, nil, command...); err != nil {
			return nil, err
		}
	}
	return prune, nil
}

// nodeModulesFit reports whether this image can run the native modules that came with the source.
func (w *workspace) nodeModulesFit(ctx context.Context) bool {
	unfit, err := w.ask(ctx, nil, "node", "--eval", checkNodeModules)
	if err != nil || unfit != "" {
		w.logf("node_modules is installed again, because %s is not made for this image", cmp.Or(unfit, "it"))
	}
	return err == nil && unfit == ""
}
