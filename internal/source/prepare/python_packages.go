package prepare

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"simmer.dev/simmer/runtimes"
)

// wheelFile is in the folder NAME-VERSION.dist-info of each installed package.
const wheelFile = "WHEEL"

var (
	distInfo   = regexp.MustCompile(`^` + regexp.QuoteMeta(runtimes.PythonPackages) + `/([^/-]+)-([^/]+)\.dist-info/` + wheelFile + `$`)
	separators = regexp.MustCompile(`[-_.]+`)
	// plainRequirement has no extras, markers or URL, of which only pip can tell whether they are met.
	plainRequirement = regexp.MustCompile(`^([\w.-]+)\s*((?:(?:==|>=|<=|<|>)\s*\d[\w.]*\s*,?\s*)*)(?:\s#.*)?$`)
	comparison       = regexp.MustCompile(`([=<>]+)\s*([\w.]+)`)
	lockedPackage    = regexp.MustCompile(`(?m)^name *= *"([^"]+)"\s+version *= *"([^"]+)"`)
)

// NormalName returns the form of a Python package's name by which it is compared.
func NormalName(name string) string { return separators.ReplaceAllString(strings.ToLower(name), "-") }

// Locked returns the versions of each package in the text of a uv.lock or a poetry.lock.
func Locked(lock []byte) map[string][]string {
	versions := map[string][]string{}
	for _, match := range lockedPackage.FindAllSubmatch(lock, -1) {
		name := NormalName(string(match[1]))
		versions[name] = append(versions[name], string(match[2]))
	}
	return versions
}

// HasPythonPackages reports whether .python_packages is sure to hold each dependency, in a
// version that the project allows.
func (p Project) HasPythonPackages() bool {
	installed := map[string]string{}
	for name := range p.files.Files {
		if match := distInfo.FindStringSubmatch(name); match != nil {
			installed[NormalName(match[1])] = match[2]
		}
	}
	requirements := p.requirements()
	if len(requirements) == 0 {
		// An installed copy of the project's own code may be out of date.
		pyproject, err := p.Pyproject()
		if err != nil || p.InstallsItself(pyproject) || !p.matchesLock(installed) {
			return false
		}
		requirements = pyproject.Project.Dependencies
	}
	return !p.files.Partial && len(requirements) > 0 && !slices.ContainsFunc(requirements, func(line string) bool { return !isMet(line, installed) })
}

func (p Project) matchesLock(installed map[string]string) bool {
	if len(p.files.Read(runtimes.StepUV)) == maxManifestBytes {
		return false // It was not read to its end.
	}
	for name, versions := range Locked(p.text(runtimes.StepUV)) {
		if version, ok := installed[name]; ok && !slices.Contains(versions, version) {
			return false
		}
	}
	return true
}

func isMet(requirement string, installed map[string]string) bool {
	match := plainRequirement.FindStringSubmatch(requirement)
	if match == nil || installed[NormalName(match[1])] == "" {
		return false
	}
	version := installed[NormalName(match[1])]
	for _, clause := range comparison.FindAllStringSubmatch(match[2], -1) {
		operator, sign := clause[1], "="
		if version != clause[2] {
			have, haveErr := semver.NewVersion(version)
			bound, boundErr := semver.NewVersion(clause[2])
			if haveErr != nil || boundErr != nil {
				return false
			}
			sign = []string{"<", "=", ">"}[have.Compare(bound)+1]
		}
		if !strings.Contains(operator, sign) {
			return false
		}
	}
	return true
}

func (p Project) hasNativePythonPackages() bool {
	for name, text := range p.files.Files {
		if isInside(name, runtimes.PythonPackages) &&
			(slices.Contains(nativeExtensions, path.Ext(name)) || path.Base(name) == wheelFile && !bytes.Contains(text, []byte("-none-any"))) {
			return true
		}
	}
	return false
}
