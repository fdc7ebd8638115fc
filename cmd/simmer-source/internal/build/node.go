package build

import (
	"cmp"
	"context"
	_ "embed" // For the check of native modules.
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
)

//go:embed native.cjs
var checkNodeModules string

// runners are the packages without which the node loader can follow a start script.
var runners = []string{"nodemon", "ts-node", "tsx"}

func (w *workspace) buildNode(ctx context.Context, project prepare.Project) error {
	var script string
	if w.has(runtimes.StepScript) {
		script = w.folder().ScriptName()
	}
	var m manager
	if w.has(runtimes.StepPackage) || script != "" {
		var err error
		if m, err = w.installNodeModules(ctx, project, script != ""); err != nil {
			return fmt.Errorf("install what package.json lists: %w", err)
		}
	}
	if err := w.folder().JavaScript(ctx, project, w.Install, m.program); err != nil {
		return err
	}
	if script == "" || m.prune == nil {
		return nil
	}
	if name := w.devPackageForStart(project); name != "" {
		w.logf("the dev dependencies are kept, because the start script runs %s; for a quicker cold start, have it run what was built", name)
	} else if err := w.do(ctx, m.installEnv, m.prune...); err != nil {
		return fmt.Errorf("remove the dev dependencies: %w", err)
	}
	return nil
}

// devPackageForStart returns a dev dependency whose program the start script runs, as NestJS's does, or "".
func (w *workspace) devPackageForStart(project prepare.Project) string {
	manifest, _ := project.Manifest() // It was installed from.
	words := strings.Fields(manifest.Script("start"))
	for _, name := range slices.Sorted(maps.Keys(manifest.DevDependencies)) {
		if manifest.Dependencies[name] != nil || slices.Contains(runners, name) {
			continue
		}
		var installed struct{ Bin any }
		_ = json.Unmarshal(w.read(filepath.Join(runtimes.NodeModules, name, runtimes.StepPackage)), &installed) // What cannot be read has no program.
		programs, isTable := installed.Bin.(map[string]any)
		if !isTable {
			programs = map[string]any{filepath.Base(name): installed.Bin}
		}
		if slices.ContainsFunc(words, func(word string) bool { return programs[word] != nil }) {
			return name
		}
	}
	return ""
}

// installNodeModules installs what the function needs, and with dev what its build script does.
// It returns the manager that runs the script, which prunes nothing from a tree that came with the source.
func (w *workspace) installNodeModules(ctx context.Context, project prepare.Project, dev bool) (manager, error) {
	if err := w.folder().ToUTF8(slices.Concat(prepare.NPMLocks, []string{runtimes.StepPackage, runtimes.StepPNPM, runtimes.StepYarn, "pnpm-workspace.yaml"})...); err != nil {
		return manager{}, err
	}
	manifest, _ := project.Manifest() // The manager says what is wrong with it.
	m := w.chooseManager(manifest)
	fit := !project.HasNativeNodeModules() || w.nodeModulesFit(ctx)
	if fit && project.HasNodeModules(dev) {
		w.logf("node_modules has every dependency, and is used as it is")
		if !dev {
			return manager{}, nil
		}
		// Any manager can run a script, so the project's own is fetched only if a script calls it.
		if !strings.Contains(fmt.Sprint(manifest.Scripts), m.program+" ") {
			m = npm(false)
		}
		m.prune = nil
		return m, w.provide(ctx, m)
	}
	if err := w.provide(ctx, m); err != nil {
		return m, err
	}
	// npm completes a tree of its own, which may hold a package that no registry has.
	if !fit || m.program != "npm" || w.exists(runtimes.NodeModules+"/.pnpm") {
		if err := os.RemoveAll(filepath.Join(w.deploy, runtimes.NodeModules)); err != nil {
			return m, err
		}
	}
	commands := m.production
	if dev {
		commands = [][]string{m.development}
	}
	for _, command := range commands {
		if err := w.do(ctx, m.installEnv, command...); err != nil {
			return m, err
		}
	}
	return m, nil
}

// nodeModulesFit reports whether this image can run the native modules that came with the source.
func (w *workspace) nodeModulesFit(ctx context.Context) bool {
	unfit, err := w.ask(ctx, nil, "node", "--eval", checkNodeModules)
	if err != nil || unfit != "" {
		w.logf("node_modules is installed again, because %s is not made for this image", cmp.Or(unfit, "it"))
	}
	return err == nil && unfit == ""
}
