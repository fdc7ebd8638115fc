package runtimes

import "slices"

// The steps of the default build, each named after the files that call for it.
// status.source.dependencyFiles and the keys of stored builds hold these names.
const (
	StepRequirements = "requirements.txt"
	StepPyproject    = "pyproject.toml"
	StepPackage      = "package.json"
	StepScript       = "package.json#build"
	StepTypeScript   = "*.ts"
	StepGo           = "go.mod"

	// These choose the tool for StepPyproject, StepPackage and StepScript.
	StepUV   = "uv.lock"
	StepPNPM = "pnpm-lock.yaml"
	StepYarn = "yarn.lock"
)

// The folders that hold a function's packages.
const (
	PythonPackages = ".python_packages"
	NodeModules    = "node_modules"
)

var (
	pythonSteps = []string{StepRequirements, StepPyproject, StepUV}
	nodeSteps   = []string{StepPackage, StepScript, StepPNPM, StepYarn}
	// FissionSteps are all that is done for an image that speaks Fission's protocol.
	FissionSteps = []string{StepRequirements, StepPackage}
)

// Takes reports whether the default build has that step in a pool of the runtime, which may be the zero one.
func (r Runtime) Takes(step string) bool {
	if r.Name == "" {
		return slices.Contains(FissionSteps, step)
	}
	return slices.Contains(r.Steps, step)
}
