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

func (w *workspace) buildNode(ctx context.Context, project prepare.Project) error {
	manifest, _ := project.Manifest() // The manager says what is wrong with it.
	dev := w.folder().ScriptName(w.Install) != "" || w.has(runtimes.StepPackage) && w.has(runtimes.StepTypeScript) && manifest.StartCompiles()
	var m manager
	if w.has(runtimes.StepPackage) || dev {
		var err error
		if m, err = w.installNodeModules(ctx, project, manifest, dev); err != nil {
			return fmt.Errorf("install what package.json lists: %w", err)
		}
	}
	if err := w.folder().JavaScript(ctx, project, w.Install, m.program); err != nil {
		return err
	}
	if !dev || m.prune == nil {
		return nil
	}
	if name := w.devPackageForStart(manifest); name != "" {
		w.logf("the dev dependencies are kept, because the start script runs %s; for a quicker cold start, have it run what was built", name)
	} else if err := w.do(ctx, m.installEnv, m.prune...); err != nil {
		return fmt.Errorf("remove the dev dependencies: %w", err)
	}
	return nil
}

// devPackageForStart returns a dev dependency that npm start runs, as NestJS's does, or "".
func (w *workspace) devPackageForStart(manifest prepare.Manifest) string {
	file := manifest.StartFile()
	if prepare.IsTypeScript(file) {
		file = prepare.Twin(file)
	}
	if file != "" && w.exists(file) {
		return ""
	}
	words := manifest.StartWords()
	for _, name := range slices.Sorted(maps.Keys(manifest.DevDependencies)) {
		if manifest.Dependencies[name] != nil {
			continue
		}
		var installed struct{ Bin any }
		_ = json.Unmarshal(w.read(filepath.Join(runtimes.NodeModules, name, runtimes.StepPackage)), &installed) // What cannot be read has no program.
		programs, isTable := installed.Bin.(map[string]any)
		if !isTable {
			programs = map[string]any{filepath.Base(name): installed.Bin}
		}
		if slices.ContainsFunc(words, func(word string) bool { return programs[word] != nil || strings.HasPrefix(word+"/", name+"/") }) {
			return name
		}
	}
	return ""
}

// installNodeModules installs what the function needs, and with dev what its scripts do.
// It returns the manager that runs the script, which prunes nothing from a tree that came with the source.
func (w *workspace) installNodeModules(ctx context.Context, project prepare.Project, manifest prepare.Manifest, dev bool) (manager, error) {
	if err := w.folder().ToUTF8(slices.Concat(prepare.NPMLocks, []string{runtimes.StepPackage, runtimes.StepPNPM, runtimes.StepYarn, "pnpm-workspace.yaml"})...); err != nil {
		return manager{}, err
	}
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
