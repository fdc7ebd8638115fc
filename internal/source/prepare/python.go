package prepare

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"simmer.dev/simmer/runtimes"
)

// A Pyproject is a pyproject.toml.
type Pyproject struct {
	BuildSystem map[string]any `toml:"build-system"`
	Project     struct {
		Name                  string
		Dependencies, Dynamic []string
	}
	Tool struct {
		UV struct {
			RequiredVersion string `toml:"required-version"`
			IndexURL        string `toml:"index-url"`
			Package         *bool
			Sources         map[string]any
			Workspace       map[string]any
			Index           []struct {
				URL     string
				Default bool
			}
		}
		Poetry struct {
			Name         string
			PackageMode  *bool `toml:"package-mode"`
			Dependencies map[string]any
			Source       []struct{ URL, Priority string }
		}
	}
}

// maxPyprojectBytes bounds what a component that all tenants share spends on parsing one. A longer one is left to the build.
const maxPyprojectBytes = 32 << 10

// ParsePyproject reads the text of a pyproject.toml.
func ParsePyproject(text []byte) (pyproject Pyproject, err error) {
	err = toml.Unmarshal(text, &pyproject)
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := fault.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return pyproject, err
}

// Pyproject returns the project's pyproject.toml, which is zero if there is none.
func (p Project) Pyproject() (Pyproject, error) {
	if len(p.files.Read(runtimes.StepPyproject)) > maxPyprojectBytes {
		return Pyproject{}, errors.New("it is too long")
	}
	return ParsePyproject(p.text(runtimes.StepPyproject))
}

func (p Project) pythonSteps() []string {
	switch step := p.pythonStep(); {
	case step == "":
		return nil
	case step == runtimes.StepPyproject && p.files.Has(runtimes.StepUV):
		return []string{step, runtimes.StepUV}
	default:
		return []string{step}
	}
}

// pythonStep returns the file that lists something to install, or "".
func (p Project) pythonStep() string {
	if len(p.requirements()) > 0 {
		return runtimes.StepRequirements
	}
	pyproject, err := p.Pyproject()
	if err != nil {
		// The build says what is wrong with it, unless it only configures tools.
		if text := p.text(runtimes.StepPyproject); bytes.Contains(text, []byte("dependencies")) || bytes.HasPrefix(text, []byte(linkMark)) {
			return runtimes.StepPyproject
		}
		return ""
	}
	poetry := pyproject.Tool.Poetry.Dependencies
	if _, ok := poetry["python"]; len(poetry) > 1 || len(poetry) == 1 && !ok ||
		len(pyproject.Project.Dependencies) > 0 || p.InstallsItself(pyproject) {
		return runtimes.StepPyproject
	}
	return ""
}

// InstallsItself reports whether the project must be built as a package: it keeps its code in
// src, where Python does not look, or only its build backend knows its dependencies.
func (p Project) InstallsItself(pyproject Pyproject) bool {
	tool := pyproject.Tool
	isOff := func(setting *bool) bool { return setting != nil && !*setting }
	if slices.Contains(pyproject.Project.Dynamic, "dependencies") && len(tool.Poetry.Dependencies) == 0 {
		return true
	}
	return pyproject.BuildSystem != nil && pyproject.Project.Name+tool.Poetry.Name != "" && !isOff(tool.UV.Package) && !isOff(tool.Poetry.PackageMode) &&
		p.hasOwn(func(name string) bool { return strings.HasPrefix(name, "src/") && path.Ext(name) == ".py" })
}

// requirements returns the lines of requirements.txt, less blank ones and comments.
func (p Project) requirements() (lines []string) {
	for line := range strings.Lines(string(p.text(runtimes.StepRequirements))) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}
