// Package runtimes embeds the small programs that run a function inside a plain
// Python or Node.js image, and says how to start those and the exec loader.
// docs/loader-protocol.md describes how they talk to the fetcher and the router.
package runtimes

import (
	"embed"
	"io/fs"
	"path"
)

const (
	python = "python"
	node   = "node"
	exec   = "exec"
)

// ExecProgram names the exec loader, which is too large to embed. It lies beside
// the fetcher's own program, to be copied as the other loaders' files are.
const ExecProgram = "simmer-exec"

// The patterns name files, not folders: embedding a folder would skip
// __main__.py, and "all:" would pick up a developer's __pycache__.
//
//go:embed python/*.py python/_simmer/*.py node/*.cjs node/*.mjs node/warmup
var files embed.FS

// Files returns the loader for runtime, "python" or "node", to be copied into a
// folder of its own. It reports false for any other runtime.
func Files(runtime string) (fs.FS, bool) {
	if runtime != python && runtime != node {
		return nil, false
	}
	loader, err := fs.Sub(files, runtime)
	return loader, err == nil
}

// Command returns the command that starts the loader copied to dir, or nil if
// runtime has no loader. The caller appends --port and, optionally, --host and --control.
func Command(runtime, dir string) []string {
	switch runtime {
	case python:
		return []string{"python3", "-u", dir}
	case node:
		return []string{"node", path.Join(dir, "main.cjs")}
	case exec:
		return []string{path.Join(dir, ExecProgram)}
	default:
		return nil
	}
}
