package exec

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/runtimes/control"
	"simmer.dev/simmer/runtimes/exec/program"
)

// setEnvironment gives the loader the variables that programs inherit, and by
// whose PATH they are found.
func setEnvironment(load control.Load) error {
	for name, value := range load.Env {
		if err := os.Setenv(name, value); err != nil {
			return &program.LoadError{
				Reason:  api.ReasonLoadFailed,
				Summary: "one of the function's environment variables has a NUL byte or an invalid name; mount binary data as a file",
				Detail:  fmt.Sprintf("The variable is %q.", name),
			}
		}
	}
	if load.Dir == "" {
		return nil
	}
	// The function's own packages win over the image's. As in Fission, a script can also run its neighbours by name.
	path := append(existing(load.Dir, runtimes.NodeModules+"/.bin", runtimes.PythonPackages+"/bin"), os.Getenv("PATH"), load.Dir)
	err := errors.Join(setList("PATH", path), os.Setenv("PWD", load.Dir))
	if packages := existing(load.Dir, runtimes.PythonPackages); len(packages) > 0 {
		err = errors.Join(err, setList("PYTHONPATH", append(packages, os.Getenv("PYTHONPATH"))))
	}
	return err
}

func existing(dir string, names ...string) (paths []string) {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// setList leaves out empty entries, which would stand for the working directory.
func setList(variable string, entries []string) error {
	return os.Setenv(variable, strings.Join(slices.DeleteFunc(entries, func(entry string) bool { return entry == "" }), ":"))
}

// withVariable returns env with that value for name, whether or not it had another.
func withVariable(env []string, name, value string) []string {
	return append(slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return strings.HasPrefix(pair, name+"=") }), name+"="+value)
}
