// Command simmer-exec is the loader of the exec runtime. The fetcher copies it
// from its own image into a pool's pod, where it is process 1.
//
// Usage:
//
//	simmer-exec --port PORT [--host ADDRESS] [--control PATH]
package main

import (
	"os"

	execloader "simmer.dev/simmer/runtimes/exec"
)

func main() { os.Exit(execloader.Main(os.Args[1:])) }
