// Package local serves a function on this machine, with the loaders and the
// router that a cluster has. It plays the parts of poolctl and the fetcher.
package local

import (
	"io"
	"time"

	"simmer.dev/simmer/api/v1alpha1"
)

// Config says what to serve, and how.
type Config struct {
	// Name is the function's, and Source is its file, folder or archive.
	Name, Source                string
	Runtime, Handler, Interface string
	Command                     []string
	Env                         map[string]string
	Concurrency                 int32
	// Timeout limits a call, and LoadTimeout a load.
	Timeout, LoadTimeout time.Duration

	Route v1alpha1.RouteSpec
	// Port is on loopback. If it is 0, a free one is chosen.
	Port int

	// Interpreter, if set, replaces the runtime's own, and may have arguments.
	Interpreter []string
	// Supervisor is the command that calls Supervise, in a process of its own.
	Supervisor []string
	// Debug runs the source's own files, where breakpoints are set, and not a
	// copy. It also enables the interpreter's debugger.
	Debug bool
	// NoBuild runs the source as it is, even if it has something to compile.
	NoBuild bool

	Stdin io.Reader
	// Stdout and Stderr take the function's output. Stderr also says what happens to it.
	Stdout, Stderr io.Writer
}
