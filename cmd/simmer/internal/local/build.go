//go:build unix

package local

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"simmer.dev/simmer/internal/source/compile"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/runtimes/control"
)

// isCompiled reports whether a step of a cluster's build is taken here too. Installing is left to the user.
func isCompiled(step string) bool {
	return slices.Contains([]string{runtimes.StepScript, runtimes.StepTypeScript, runtimes.StepGo}, step)
}

// needsBuild reports whether the source is a folder that cannot run in place.
func (s *supervisor) needsBuild() bool {
	project, err := prepare.Unpacked(os.DirFS(s.Source))
	return s.usesPlugAndPlay() || err == nil && !s.NoBuild && slices.ContainsFunc(prepare.Plan(project.Survey(), s.Runtime, true), isCompiled)
}

func (s *supervisor) usesPlugAndPlay() bool {
	_, err := os.Stat(filepath.Join(s.Source, ".pnp.cjs"))
	return err == nil
}

// build compiles the copy in load.Dir as the cluster would.
func (s *supervisor) build(ctx context.Context, load *control.Load) error {
	if err := s.linkNodeModules(filepath.Dir(load.Dir)); err != nil {
		return err
	}
	project, err := prepare.Unpacked(os.DirFS(load.Dir))
	if err != nil {
		return err
	}
	steps := prepare.Plan(project.Survey(), s.Runtime, true)
	if pyproject, _ := project.Pyproject(); slices.Contains(steps, runtimes.StepPyproject) && project.InstallsItself(pyproject) {
		// The cluster installs what is in src.
		load.Env = map[string]string{"PYTHONPATH": filepath.Join(load.Dir, "src")}
		maps.Copy(load.Env, s.Env)
	}
	folder := compile.Folder{Dir: load.Dir, Env: s.loader.Env, Log: s.Stderr}
	if s.usesPlugAndPlay() && slices.Contains(steps, runtimes.StepYarn) {
		// Plug'n'Play serves only the project's own folder. yarn has the packages in its cache.
		folder.Env = append(slices.Clone(folder.Env), "YARN_NODE_LINKER=node-modules")
		if err := folder.Run(ctx, "yarn", "install", "--immutable"); err != nil {
			return fmt.Errorf("unpack the project's packages: %w; put yarn on PATH, and run yarn install", err)
		}
	}
	if s.NoBuild || !slices.ContainsFunc(steps, isCompiled) {
		return nil
	}
	if err := folder.JavaScript(ctx, project, steps, "npm"); err != nil {
		return err
	}
	if !slices.Contains(steps, runtimes.StepGo) {
		return nil
	}
	if _, err := exec.LookPath("go"); err != nil {
		return errors.New("the project has a go.mod, and there is no go on PATH; install Go, or give --no-build")
	}
	return folder.Go(ctx)
}

// linkNodeModules gives a copy in dir the project's packages, if it was left without them. Unlike
// NODE_PATH, a node_modules above the code also serves imports, and the tools of a build.
func (s *supervisor) linkNodeModules(dir string) error {
	found := findUpwards(s.loader.Dir, runtimes.NodeModules)
	if len(found) == 0 {
		return nil
	}
	if err := os.Symlink(found[0], filepath.Join(dir, runtimes.NodeModules)); err != nil {
		return fmt.Errorf("link the project's packages: %w", err)
	}
	return nil
}
