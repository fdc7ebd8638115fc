package runtimes

import (
	"embed"
	"slices"

	"simmer.dev/simmer/api"
)

// The patterns name files, not folders: embedding a folder would skip
// __main__.py, and "all:" would pick up a developer's __pycache__.
//
//go:embed python/*.py python/_simmer/*.py
//go:embed node/*.cjs node/*.mjs node/warmup
var loaders embed.FS

// table has every runtime, in the order in which messages list them.
var table = []Runtime{
	{
		Name:        api.RuntimePython,
		Language:    "Python",
		Interpreter: []string{"python3", "-u"},
		Extensions:  []string{".py"},
		DefaultFile: "main.py",
		Steps:       pythonSteps,
		Fission:     "Python",
		Local:       Local{Interpreter: ".venv/bin/python3", DebugStdin: true},
		Project: Project{
			Entry: "main.py", Test: "python3 -m unittest", Image: "python:3.13-slim",
			Packages: "List packages in `requirements.txt`, which the cluster installs. For `simmer run`, install them in `.venv`.",
		},
	},
	{
		Name:        api.RuntimeNode,
		Language:    "JavaScript",
		Interpreter: []string{"node"},
		Main:        "main.cjs",
		Extensions:  []string{".js", ".mjs", ".cjs"},
		DefaultFile: "index.js",
		Steps:       slices.Concat(nodeSteps, []string{StepTypeScript}),
		Fission:     "Node.js",
		Local:       Local{PackagesDir: "node_modules", PackagesEnv: "NODE_PATH", DebugFlag: "--inspect"},
		Project: Project{
			Entry: "index.js", Test: "node --test", Image: "node:24-slim",
			Packages: "Add packages with `npm install`. The cluster installs those in `package.json` for itself.",
		},
	},
	{
		Name:     api.RuntimeExec,
		Language: "program",
		Steps:    slices.Concat(pythonSteps, nodeSteps, []string{StepGo}),
		Project: Project{
			Entry: "main.sh", Test: "sh test.sh", Image: "busybox",
			Packages: "The script can use whatever programs the pool's image has. A static Linux binary can take its place.",
		},
	},
}
