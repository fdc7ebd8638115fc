//go:build unix

package program

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/runtimes/control"
	"simmer.dev/simmer/runtimes/exec/exechandler"
)

// Alternative returns the file that says how to run a source in place of a handler, or "".
func Alternative(load control.Load) string {
	mayServe := load.Interface == api.InterfaceServer || load.Interface == "" && load.Handler == ""
	switch {
	case load.Dir == "":
		return ""
	case mayServe && WebCommand(load.Dir) != "":
		return Procfile
	case !Is(filepath.Join(load.Dir, Bootstrap)):
		return ""
	case api.IsLambda(load.Interface), load.Interface == "" && (load.Handler != "" || !hasUsualProgram(load.Dir)):
		return Bootstrap
	default:
		return ""
	}
}

// hasUsualProgram reports whether a program such as main.sh is the entry point, and a bootstrap only its helper.
func hasUsualProgram(dir string) bool {
	name, err := find(dir, "")
	return err == nil && name != Bootstrap
}

// IsCertain reports whether a function can only mean a program, so that an interpreter need not look at it.
func IsCertain(load control.Load) bool {
	if load.Alternative == Bootstrap {
		// An interpreter would take a lone file for code in its own language.
		if entries, _ := os.ReadDir(load.Dir); len(entries) == 1 {
			return true
		}
	}
	return len(load.Command) > 0 || load.Alternative == Procfile && load.Interface == api.InterfaceServer
}

// Choose returns the program that a function means, and how to call it. It runs nothing.
// A fault in the function or the image is a *LoadError.
func Choose(load control.Load) (Program, error) {
	p, err := choose(load)
	if load.Interface != "" {
		p.Interface, p.Why = load.Interface, "spec.interface says so"
	}
	return p, err
}

func choose(load control.Load) (Program, error) {
	switch load.Interface {
	case "", api.InterfaceFunction, api.InterfaceServer, api.InterfaceLambda, api.InterfaceLambdaV1:
	default:
		return Program{}, refuse(api.ReasonHandlerNotFound,
			"a program has no interface %s; set spec.interface to function, server, lambda or lambda-v1, or use a python or node pool", load.Interface)
	}
	if len(load.Command) > 0 {
		p, err := fromCommand(load.Dir, load.Command)
		p.Name = cmp.Or(load.Entry, p.Name)
		return p.as(api.InterfaceServer, cmp.Or(load.Why, "spec.command is set")), err
	}
	mode, file := exechandler.Split(load.Handler)
	switch alternative := Alternative(load); {
	case alternative == Procfile && load.Handler == "":
		p, err := fromProcfile(load.Dir)
		return p.as(api.InterfaceServer, "the Procfile has a web process"), err
	// A bootstrap's handler is its own business, and names no file.
	case alternative == Bootstrap && mode == "" && !isFile(filepath.Join(load.Dir, file)):
		p, err := prepare(load.Dir, Bootstrap)
		return p.as(api.InterfaceLambda, "the source has a program named bootstrap"), err
	}
	p, err := prepare(load.Dir, file)
	if mode == exechandler.Server {
		p.Unmounted = true
		return p.as(api.InterfaceServer, "the handler begins with server:"), err
	}
	if isPHPCGI(p) {
		// It takes the script from a variable, and runs only for a web server that vouches for the request.
		p.CGI, p.Env = true, []string{"SCRIPT_FILENAME=" + p.Args[len(p.Args)-1], "REDIRECT_STATUS=200"}
		return p.as(api.InterfaceFunction, "it is PHP, which php-cgi runs once for each call, whatever its path"), err
	}
	if mode == exechandler.CGI {
		p.CGI = true
		return p.as(api.InterfaceFunction, "the handler begins with cgi:"), err
	}
	if name, why := builtFromModule(load, p); name != "" {
		return p.as(name, why), err
	}
	return p.as(api.InterfaceFunction, "nothing marks it as a server, so it runs once for each call"), err
}

func isPHPCGI(p Program) bool {
	return len(p.Args) > 1 && strings.HasPrefix(filepath.Base(p.Args[0]), phpCGI)
}

func (p Program) as(name, why string) Program {
	p.Interface, p.Why = name, why
	return p
}
