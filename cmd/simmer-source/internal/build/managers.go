package build

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/runtimes"
)

// A manager is one version of a package manager for Node.js.
type manager struct {
	// program comes from the npm package published, in one of versions. The image's npm is always taken as it is.
	program, published, versions string
	// production installs what a function needs. development adds the rest, and prune, if there is one, removes that.
	production         [][]string
	development, prune []string
	// env is for all that it runs, and installEnv is kept from the project's build script.
	env, installEnv []string
}

var (
	pnpmFormat = regexp.MustCompile(`(?m)^lockfileVersion: +['"]?(\d+)`)
	yarnFormat = regexp.MustCompile(`(?m)^__metadata:\s+version: (\d+)`)
	// otherRegistry matches the setting in .yarnrc, .yarnrc.yml and pnpm-workspace.yaml.
	otherRegistry = regexp.MustCompile(`(?m)^"?(?:registry|npmRegistryServer)"?:?[ \t]+["']?(https?://[^\s"'$]+)["']?\s*$`)
)

// chooseManager takes the version from the manifest, or else one that writes the lock file's format.
func (w *workspace) chooseManager(manifest prepare.Manifest) manager {
	versions := func(program, lock string, format *regexp.Regexp, byFormat map[string]string, newest string) string {
		if name, version := manifest.Manager(); name == program && version != "" {
			return version
		}
		var found string
		if match := format.FindSubmatch(w.read(lock)); match != nil {
			found = string(match[1])
		}
		return cmp.Or(byFormat[found], newest)
	}
	switch {
	case w.has(runtimes.StepPNPM):
		return pnpm(versions("pnpm", runtimes.StepPNPM, pnpmFormat, map[string]string{"5": "7", "6": "8"}, "10"))
	case w.has(runtimes.StepYarn):
		return yarn(versions("yarn", runtimes.StepYarn, yarnFormat, map[string]string{"": "1", "4": "2", "5": "3", "6": "3"}, "4"))
	default:
		return npm(slices.ContainsFunc(prepare.NPMLocks, w.exists))
	}
}

func npm(locked bool) manager {
	command := func(verb, scope string) []string {
		return []string{"npm", verb, scope, "--no-audit", "--no-fund", "--no-update-notifier"}
	}
	verb := "install"
	if locked {
		verb = "ci"
	}
	return manager{
		program: "npm", production: [][]string{command(verb, "--omit=dev")},
		development: command(verb, "--include=dev"), prune: append(command("prune", "--omit=dev"), "--ignore-scripts"),
	}
}

func pnpm(versions string) manager {
	return manager{
		program: "pnpm", published: "pnpm", versions: versions,
		production:  [][]string{{"pnpm", "install", "--frozen-lockfile", "--prod"}},
		development: []string{"pnpm", "install", "--frozen-lockfile"},
		// pnpm prune would empty the node_modules of a workspace's members.
		prune: []string{"pnpm", "install", "--frozen-lockfile", "--prod", "--ignore-scripts"},
		// With CI it asks no questions. Before version 10 it follows NODE_ENV, and every version would keep what is pruned for a week.
		installEnv: []string{"CI=true", "npm_config_production=false", "npm_config_modules_cache_max_age=0", "pnpm_config_modules_cache_max_age=0"},
	}
}

func yarn(versions string) manager {
	major, _, _ := strings.Cut(strings.TrimLeft(versions, "^~>=v "), ".")
	if major == "1" {
		install := func(flags ...string) []string {
			return append([]string{"yarn", "install", "--frozen-lockfile", "--non-interactive", "--no-progress"}, flags...)
		}
		return manager{
			program: "yarn", published: "yarn", versions: versions, production: [][]string{install("--production")},
			development: install("--production=false"), prune: install("--production", "--ignore-scripts", "--prefer-offline"),
		}
	}
	// Only a whole install checks the lock file. Plug'n'Play would need its own way of starting Node.js.
	m := manager{
		program: "yarn", published: "@yarnpkg/cli-dist", versions: versions, development: []string{"yarn", "install", "--immutable"},
		env: []string{"YARN_NODE_LINKER=node-modules", "YARN_ENABLE_TELEMETRY=0", "YARN_ENABLE_COLORS=0"},
	}
	m.production = [][]string{m.development}
	if major != "2" && major != "3" { // They need a plugin for it.
		m.prune = []string{"yarn", "workspaces", "focus", "--all", "--production"}
		m.production = append(m.production, m.prune)
	}
	return m
}

// provide puts a manager on PATH, unless the image has it in a version that will do.
func (w *workspace) provide(ctx context.Context, m manager) error {
	w.env = append(w.env, m.env...)
	_, err := exec.LookPath("npm")
	switch hasNPM, isNPM := err == nil, m.published == ""; {
	case isNPM && hasNPM, !isNPM && w.imageHas(ctx, m):
		return nil
	case !hasNPM:
		return fmt.Errorf("the image has no npm; %w", errNoTool)
	}
	// npm runs in a folder of its own, since it refuses a project that names another manager.
	folder := w.folder()
	folder.Dir = w.tools(m.program)
	if err := errors.Join(
		os.Mkdir(folder.Dir, 0o755),
		os.WriteFile(filepath.Join(folder.Dir, runtimes.StepPackage), []byte("{}"), 0o644),
		os.WriteFile(filepath.Join(folder.Dir, ".npmrc"), w.npmSettings(), 0o600),
	); err != nil {
		return err
	}
	if err := folder.Run(ctx, "npm", "install", "--no-audit", "--no-fund", "--no-update-notifier", m.published+"@"+m.versions); err != nil {
		return fmt.Errorf("get %s, which the image lacks: %w", m.program, err)
	}
	w.env = append(w.env, "PATH="+filepath.Join(folder.Dir, runtimes.NodeModules, ".bin")+":"+folder.Getenv("PATH"))
	return nil
}

func (w *workspace) imageHas(ctx context.Context, m manager) bool {
	// It could otherwise turn to the network for another version of itself.
	out, askErr := w.ask(ctx, []string{"COREPACK_ENABLE_NETWORK=0", "npm_config_manage_package_manager_versions=false"}, m.program, "--version")
	version, versionErr := semver.NewVersion(out)
	wanted, wantedErr := semver.NewConstraint(m.versions)
	return errors.Join(askErr, versionErr, wantedErr) == nil && wanted.Check(version)
}

// npmSettings returns the project's .npmrc, and the registry that it names to another manager.
func (w *workspace) npmSettings() []byte {
	lines := [][]byte{w.read(".npmrc")}
	for _, name := range []string{".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml"} {
		if match := otherRegistry.FindSubmatch(w.read(name)); match != nil {
			lines = append(lines, fmt.Appendf(nil, "registry=%s", match[1]))
		}
	}
	return bytes.Join(lines, []byte("\n"))
}
