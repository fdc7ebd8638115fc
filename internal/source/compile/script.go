//go:build unix

package compile

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
)

// EnvScript names the script to run in place of build. If it is empty, none is run.
const EnvScript = "SIMMER_BUILD_SCRIPT"

// ScriptName returns the name of the script that builds the project, or "" if none does.
func (f Folder) ScriptName(steps []string) string {
	if name, ok := f.LookupEnv(EnvScript); ok || !slices.Contains(steps, runtimes.StepScript) {
		return name
	}
	return "build"
}

// JavaScript has manager run the project's build script, and compiles its TypeScript, if those
// are among the steps. Where a script writes JavaScript, it is taken to be the project's compiler.
func (f Folder) JavaScript(ctx context.Context, project prepare.Project, steps []string, manager string) error {
	manifest, _ := project.Manifest() // npm says what is wrong with it.
	compile := slices.Contains(steps, runtimes.StepTypeScript)
	if name := f.ScriptName(steps); name != "" {
		before := f.scripts()
		command := []string{manager, "run", name}
		if named, _ := manifest.Manager(); manager == "npm" && named != manager && manifest.DevEngines != nil {
			command = append(command, "--force", "--loglevel=error") // npm otherwise refuses another manager's project.
		}
		f.Env = slices.Concat([]string{"npm_config_update_notifier=false"}, f.Env)
		if err := f.Run(ctx, command...); err != nil {
			return fmt.Errorf("run the %s script: %w; to do without it, set the build's variable %s to nothing", name, err, EnvScript)
		}
		compile = compile && (prepare.IsTypeScript(manifest.MainFile()) || maps.Equal(before, f.scripts()))
	}
	if !compile {
		return nil
	}
	return f.typeScript(project.TypeScript())
}

// scripts returns when each of the project's own JavaScript files was written.
func (f Folder) scripts() map[string]time.Time {
	times := map[string]time.Time{}
	_ = fs.WalkDir(os.DirFS(f.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, entry.IsDir() && entry.Name() == runtimes.NodeModules:
			return fs.SkipDir
		case slices.Contains([]string{".js", ".mjs", ".cjs"}, path.Ext(name)):
			if info, err := entry.Info(); err == nil {
				times[name] = info.ModTime()
			}
		}
		return nil
	})
	return times
}
