package prepare

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"simmer.dev/simmer/runtimes"
)

// NPMLocks are the names of npm's lock file.
var NPMLocks = []string{"package-lock.json", "npm-shrinkwrap.json"}

// twins gives the extension of what each kind of TypeScript file is compiled to.
var twins = map[string]string{".ts": ".js", ".tsx": ".js", ".mts": ".mjs", ".cts": ".cjs"}

var (
	declarations = regexp.MustCompile(`\.d\.([^./]+\.)?[cm]?ts$`)
	// forTools matches the files that a function does not run, unless it imports them.
	forTools  = regexp.MustCompile(`\.(config|test|spec|setup)\.[^./]+$|(^|/)(tests?|__tests__)/`)
	usualName = regexp.MustCompile(`^(index|main|app|handler|server)\.[cm]?js$`)
	output    = regexp.MustCompile(`^(dist|build|out)/`)
	callsTSC  = regexp.MustCompile(`(^|[\s;&|])tsc($|[\s;&|])`)
)

// A Manifest is a package.json. Fields whose type varies are left as they come.
type Manifest struct {
	Version, Type, Main, PackageManager                 any
	Dependencies, OptionalDependencies, DevDependencies map[string]any
	Workspaces, DevEngines, Scripts, OS, CPU            any
}

// Manifest returns the project's package.json, which is zero if there is none.
func (p Project) Manifest() (manifest Manifest, err error) {
	if text := p.text(runtimes.StepPackage); len(text) > 0 {
		err = json.Unmarshal(text, &manifest)
	}
	return manifest, err
}

// Script returns the script of that name, or "".
func (m Manifest) Script(name string) string {
	scripts, _ := m.Scripts.(map[string]any)
	script, _ := scripts[name].(string)
	return strings.TrimSpace(script)
}

// MainFile returns the path in main, or "".
func (m Manifest) MainFile() string {
	if main, _ := m.Main.(string); main != "" {
		return path.Clean(main)
	}
	return ""
}

// Manager returns the package manager that the manifest names, and its version. Either may be "".
func (m Manifest) Manager() (name, version string) {
	if pinned, ok := m.PackageManager.(string); ok {
		name, version, _ = strings.Cut(pinned, "@")
	} else {
		engines, _ := m.DevEngines.(map[string]any)
		manager, _ := engines["packageManager"].(map[string]any)
		name, _ = manager["name"].(string)
		version, _ = manager["version"].(string)
	}
	version, _, _ = strings.Cut(version, "+") // A checksum, for corepack.
	return name, version
}

func (p Project) nodeSteps() (steps []string) {
	// A manifest that makes no sense is built, so that the build says what is wrong with it.
	manifest, err := p.Manifest()
	compiles := p.needsCompiler(manifest)
	if err != nil || len(manifest.Dependencies)+len(manifest.OptionalDependencies) > 0 || manifest.Workspaces != nil || p.isPNPMWorkspace() ||
		compiles && manifest.StartCompiles() {
		steps = append(steps, runtimes.StepPackage)
	}
	if p.needsScript(manifest) {
		steps = append(steps, runtimes.StepScript)
	}
	if lock := p.otherLock(manifest); lock != "" && len(steps) > 0 {
		steps = append(steps, lock)
	}
	if compiles {
		steps = append(steps, runtimes.StepTypeScript)
	}
	return steps
}

// isPNPMWorkspace looks for members, since that file also holds the settings of a single package.
func (p Project) isPNPMWorkspace() bool {
	return p.files.Has("pnpm-workspace.yaml") && p.hasOwn(func(name string) bool {
		return path.Base(name) == runtimes.StepPackage && name != runtimes.StepPackage && !output.MatchString(name)
	})
}

// otherLock returns the lock file that chooses another manager than npm, or "". Of several,
// that of the manager which the manifest names is taken, and else npm's.
func (p Project) otherLock(manifest Manifest) string {
	named, _ := manifest.Manager()
	if lock := map[string]string{"pnpm": runtimes.StepPNPM, "yarn": runtimes.StepYarn}[named]; lock != "" && p.files.Has(lock) {
		return lock
	}
	if slices.ContainsFunc(NPMLocks, p.files.Has) {
		return ""
	}
	for _, lock := range []string{runtimes.StepPNPM, runtimes.StepYarn} {
		if p.files.Has(lock) {
			return lock
		}
	}
	return ""
}

// needsScript is false for what a pipeline ships once it has run the build script: the output without its sources.
func (p Project) needsScript(manifest Manifest) bool {
	script := manifest.Script("build")
	switch {
	case script == "":
		return false
	case p.files.Partial:
		return true
	case callsTSC.MatchString(script) && !p.files.Has("tsconfig.json") && !p.hasOwn(IsTypeScript):
		return false
	case p.hasOwn(output.MatchString) && !p.hasOwn(func(name string) bool { return isScript(name) && !output.MatchString(name) }):
		return false
	}
	return true
}

// isPruned reports whether a pipeline has run the build script, and then taken its tools out of node_modules.
func (p Project) isPruned() bool {
	manifest, _ := p.Manifest()
	return p.hasOwn(output.MatchString) && len(manifest.Dependencies) > 0 && len(manifest.DevDependencies) > 0 &&
		p.HasNodeModules(false) && !p.newWalk().hasAny(manifest.DevDependencies)
}

// needsCompiler is false for a function in JavaScript, whose TypeScript is for its web pages or is compiled already.
func (p Project) needsCompiler(manifest Manifest) bool {
	roots, main := p.TypeScript(), manifest.MainFile()
	if IsTypeScript(main) && len(roots) > 0 || slices.ContainsFunc(roots, func(name string) bool { return !strings.Contains(name, "/") }) {
		return true
	}
	hasMain := main != "" && !IsTypeScript(main) && slices.ContainsFunc([]string{main, main + ".js", main + "/index.js"}, p.files.Has)
	return len(roots) > 0 && !hasMain && !p.hasOwn(usualName.MatchString)
}

// TypeScript returns the files from which a compiler starts: those that are not for tools, and have no twin yet.
func (p Project) TypeScript() (roots []string) {
	for name := range p.own() {
		if !IsTypeScript(name) || forTools.MatchString(name) {
			continue
		}
		// A link counts wherever it leads. To follow one for each file could take seconds.
		if _, hasTwin := p.files.Files[Twin(name)]; !hasTwin && p.files.Links[Twin(name)] == "" {
			roots = append(roots, name)
		}
	}
	slices.Sort(roots)
	return roots
}

// IsTypeScript reports whether a file has TypeScript that can run, and not only declarations.
func IsTypeScript(name string) bool {
	return twins[path.Ext(name)] != "" && !declarations.MatchString(name)
}

// Twin returns the name of the JavaScript to which a TypeScript file is compiled.
func Twin(name string) string { return stem(name) + twins[path.Ext(name)] }

// isScript reports whether a file is one that a build script may read.
func isScript(name string) bool {
	return IsTypeScript(name) ||
		slices.Contains([]string{".js", ".mjs", ".cjs", ".jsx", ".vue", ".svelte", ".astro", ".coffee"}, path.Ext(name))
}
