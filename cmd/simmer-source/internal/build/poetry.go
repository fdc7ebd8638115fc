package build

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"simmer.dev/simmer/internal/source/prepare"
)

const (
	poetryLock   = "poetry.lock"
	exportRemedy = "write a requirements.txt with poetry export, which the build then takes"
)

// poetrySettings returns the arguments that hold pip to a poetry.lock, and takes the project's index.
func (w *workspace) poetrySettings(pyproject prepare.Pyproject) ([]string, error) {
	poetry := pyproject.Tool.Poetry
	switch sources := poetry.Source; {
	case len(sources) == 1 && slices.Contains([]string{"", "primary", "default"}, sources[0].Priority):
		w.usePipIndex(sources[0].URL)
	case len(sources) > 0:
		// pip would take a private package's namesake from the public index.
		return nil, fmt.Errorf("pip cannot rank the indexes in tool.poetry.source; %s", exportRemedy)
	}
	for name, value := range poetry.Dependencies {
		if table, _ := value.(map[string]any); table["git"] != nil || table["path"] != nil || table["url"] != nil {
			return nil, fmt.Errorf("the dependency %s does not come from an index; %s", name, exportRemedy)
		}
	}
	if !w.exists(poetryLock) {
		return nil, nil
	}
	var pins strings.Builder
	for name, versions := range prepare.Locked(w.read(poetryLock)) {
		if len(versions) == 1 { // Otherwise it depends on the version of Python.
			fmt.Fprintf(&pins, "%s==%s\n", name, versions[0])
		}
	}
	path := w.tools("constraints.txt")
	return []string{"--constraint", path}, os.WriteFile(path, []byte(pins.String()), 0o644)
}

// poetryRequirements returns tool.poetry.dependencies as pip takes them.
func poetryRequirements(pyproject prepare.Pyproject) (requirements []string, err error) {
	dependencies := pyproject.Tool.Poetry.Dependencies
	for _, name := range slices.Sorted(maps.Keys(dependencies)) {
		table, ok := dependencies[name].(map[string]any)
		if !ok {
			table = map[string]any{"version": dependencies[name]}
		}
		if name == "python" || table["optional"] == true {
			continue
		}
		versions, ok := table["version"].(string)
		if !ok || strings.Contains(versions, "|") || table["python"] != nil || table["platform"] != nil {
			return nil, fmt.Errorf("pip cannot read the versions of the dependency %s; %s", name, exportRemedy)
		}
		if extras, _ := table["extras"].([]any); len(extras) > 0 {
			name += strings.ReplaceAll(fmt.Sprint(extras), " ", ",")
		}
		name += specifiers(versions)
		if markers, ok := table["markers"].(string); ok {
			name += "; " + markers
		}
		requirements = append(requirements, name)
	}
	return requirements, nil
}

var poetryClause = regexp.MustCompile(`([\^~=<>!]*)\s*(\d[\w.*+!-]*)`)

// specifiers translates Poetry's ^1.2, ~1.2 and 1.2 into PEP 440.
func specifiers(versions string) string {
	var clauses []string
	for _, match := range poetryClause.FindAllStringSubmatch(versions, -1) {
		operator, version := match[1], match[2]
		parts := strings.Split(version, ".")
		fixed := min(len(parts), 2) // How many parts may not change.
		switch operator {
		case "", "=":
			clauses = append(clauses, "=="+version)
		case "^":
			if fixed = 1 + slices.IndexFunc(parts, func(part string) bool { return part != "0" }); fixed == 0 {
				fixed = len(parts)
			}
			fallthrough
		case "~":
			last := parts[fixed-1]
			number, _ := strconv.Atoi(last[:len(last)-len(strings.TrimLeft(last, "0123456789"))])
			clauses = append(clauses, ">="+version, "<"+strings.Join(append(parts[:fixed-1], strconv.Itoa(number+1)), "."))
		default:
			clauses = append(clauses, operator+version)
		}
	}
	return strings.Join(clauses, ",")
}
