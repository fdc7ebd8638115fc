package migrate

import (
	"cmp"
	_ "embed"
	"path"
	"regexp"
	"slices"
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/prose"
)

// A style is how the functions of one of Fission's environments are written, and what runs them here.
type style struct {
	// name is a value of --runtime, and image is NAME in Fission's image NAME-env.
	name, image string
	runtime     string
	// needs names the libraries that the image must have.
	needs string
	// adapt fits a Function with the code of p to the runtime.
	adapt func(d *document, spec *v1alpha1.FunctionSpec, p *codePackage)
}

var styles = []style{
	{api.RuntimePython, "python", api.RuntimePython, "Flask 2.2 or later for flask.request, and simple-websocket for WebSockets", checkPythonSocket},
	{"fastapi", "python-fastapi", api.RuntimePython, "fastapi and uvicorn", serveWithFastAPI},
	{api.RuntimeNode, "node", api.RuntimeNode, "ws for WebSockets", checkNodeSocket},
	{api.RuntimeExec, "binary", api.RuntimeExec, "the interpreter that each script names after #!", runForEachCall},
}

func styleNames() (names []string) {
	for _, s := range styles {
		names = append(names, s.name)
	}
	return names
}

// fissionImage finds NAME in an image NAME-env, also where a mirror has made its path one word.
var fissionImage = regexp.MustCompile(`(?:^|/)(?:fission-)?([a-z-]+?)-env([^/]*)$`)

// styleOf returns the style of one of Fission's images, or none.
func styleOf(image string) style {
	match := fissionImage.FindStringSubmatch(image)
	if match == nil {
		return style{}
	}
	if match[1] == "python" && strings.Contains(match[2], "fastapi") {
		match[1] = "python-fastapi"
	}
	return findStyle(func(s style) bool { return s.image == match[1] })
}

func findStyle(matches func(style) bool) style {
	if at := slices.IndexFunc(styles, matches); at >= 0 {
		return styles[at]
	}
	return style{}
}

// chooseLoader sets the style of env, and its runtime if the options ask for a loader.
func (c *converter) chooseLoader(env *environment) {
	d, known := env.doc, styleOf(env.pod.Containers[0].Image)
	chosen := c.Runtimes[d.key.Name]
	env.style = known
	// The loader alone would call a FastAPI function with the wrong argument.
	if chosen != "" && chosen != known.runtime {
		env.style = findStyle(func(s style) bool { return s.name == chosen })
	}
	switch {
	case chosen == "" && !c.Loaders:
	case env.style.name == "":
		var choices []string
		for _, name := range styleNames() {
			choices = append(choices, d.key.Name+"="+name)
		}
		d.report(Check, "", "--loaders does not know its image, which keeps its own server; if its functions are written for Fission's "+
			"Python, FastAPI, Node.js or binary environment, give --runtime %s", prose.List(choices, "or"))
	default:
		env.marks.Runtime = env.style.runtime
		d.report(Changed, "", "Simmer's %s loader replaces the image's server, and the container's command, probes and hooks; the image needs %s",
			env.style.runtime, env.style.needs)
	}
}

// fastAPIServer is the function's command and not a file of its source, so that it
// also serves code that is fetched, and stays when the code is updated.
//
//go:embed fastapi_server.py
var fastAPIServer string

func serveWithFastAPI(d *document, spec *v1alpha1.FunctionSpec, _ *codePackage) {
	module, function := pythonEntry(spec.Handler)
	spec.Handler, spec.Command = "", []string{"python3", "-u", "-c", fastAPIServer, module + "." + function}
	d.report(Changed, "", "it takes a FastAPI Request, so its command is a short program that calls it under uvicorn")
}

// pythonEntry splits a handler as Fission does.
func pythonEntry(handler string) (module, function string) {
	if at := strings.LastIndex(handler, "."); at >= 0 {
		return handler[:at], handler[at+1:]
	}
	return "main", cmp.Or(handler, "main")
}

func runForEachCall(d *document, spec *v1alpha1.FunctionSpec, p *codePackage) {
	// Or a Procfile or a bootstrap in the source would say how it runs.
	spec.Interface = api.InterfaceFunction
	if url := p.remote.URL; url != nil && spec.Handler != "" && path.Ext(url.URL) != ".zip" && path.Base(url.URL) != spec.Handler {
		d.report(Check, "spec.package.functionName", "if its URL gives one file and not a zip, remove the Function's handler, which Fission then ignores")
	}
}
