package runtimes

import (
	"bytes"
	"encoding/json"
)

// A PackageManager says how the default build installs a function's dependencies.
type PackageManager struct {
	// Name is what an image needs, for messages.
	Name string
	// File lists the dependencies, at the top of a source.
	File string
	// Declares reports whether that file's text lists something to install. Text that
	// makes no sense does, so that the build says what is wrong with it.
	Declares  func(text []byte) bool
	LockFiles []string
	// Program is looked for on PATH. With the arguments Probe, if there are any, it
	// fails in an image that lacks the manager.
	Program string
	Probe   []string
	// Args makes Program install. locked is true if there is a lock file, and forLoader
	// if the manager's own runtime will load the result.
	Args func(locked, forLoader bool) []string
	// Env holds defaults for the build's variables.
	Env []string
}

// PackageManagers returns each runtime's package manager, by its File.
func PackageManagers() map[string]PackageManager {
	managers := map[string]PackageManager{}
	for _, r := range table {
		if r.Packages.File != "" {
			managers[r.Packages.File] = r.Packages
		}
	}
	return managers
}

var pip = PackageManager{
	Name: "python3 with pip",
	File: "requirements.txt",
	Declares: func(text []byte) bool {
		for line := range bytes.Lines(text) {
			line = bytes.TrimSpace(line)
			if len(line) > 0 && line[0] != '#' {
				return true
			}
		}
		return false
	},
	Program: "python3",
	Probe:   []string{"-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pip'))"},
	Args: func(_, forLoader bool) []string {
		target := "."
		if forLoader {
			target = ".python_packages" // Apart from the code, they cannot be mistaken for its entry point.
		}
		return []string{"-m", "pip", "install", "--no-input", "--no-cache-dir", "--disable-pip-version-check",
			"--progress-bar=off", "--target", target, "--requirement", "requirements.txt"}
	},
	// With SOURCE_DATE_EPOCH, bytecode is checked by hash and not by the file's time,
	// which packing loses. Otherwise every cold start would compile every module.
	Env: []string{"SOURCE_DATE_EPOCH=315532800", "PIP_ROOT_USER_ACTION=ignore"},
}

var npm = PackageManager{
	Name: "npm",
	File: "package.json",
	Declares: func(text []byte) bool {
		var manifest struct {
			Dependencies, OptionalDependencies map[string]any
			Workspaces                         any
		}
		return json.Unmarshal(text, &manifest) != nil ||
			len(manifest.Dependencies)+len(manifest.OptionalDependencies) > 0 || manifest.Workspaces != nil
	},
	LockFiles: []string{"package-lock.json", "npm-shrinkwrap.json"},
	Program:   "npm",
	Args: func(locked, _ bool) []string {
		verb := "install"
		if locked {
			verb = "ci"
		}
		return []string{verb, "--omit=dev", "--no-audit", "--no-fund", "--no-update-notifier"}
	},
}
