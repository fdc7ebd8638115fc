// Package nodeapps has Node.js projects as their frameworks' generators and tutorials
// make them, with the real libraries. test/tools/apps/node.sh installs them.
package nodeapps

import (
	"path/filepath"
	"testing"

	"simmer.dev/simmer/internal/testutil/checkout"
)

// A Project is an application of one framework.
type Project struct {
	// Name is a valid name for a function.
	Name string
	// Greeting is part of what the path / answers.
	Greeting string
	// Interface is the one that the loader chooses.
	Interface string
	// Redirect is a path that the app sends to Location, if it has one.
	Redirect, Location string
}

// The projects.
var (
	Express            = Project{"express", "Hello from Express", "http", "/docs", "/docs/"}
	ExpressGenerator   = Project{"express-generator", "Welcome to Express", "server", "/stylesheets", "/stylesheets/"}
	Koa                = Project{"koa", "Hello from Koa", "server", "/old", "/"}
	KoaExported        = Project{"koa-exported", "Hello from Koa", "http", "/old", "/"}
	FastifyExported    = Project{"fastify-exported", "Hello from Fastify", "http", "/old", "/"}
	Fastify            = Project{"fastify", "Hello from Fastify", "server", "/old", "/"}
	FastifyCLI         = Project{"fastify-cli", `{"root":true}`, "server", "", ""}
	Hono               = Project{"hono", "Hello from Hono", "fetch", "/old", "/"}
	HTTP               = Project{"http", "Hello from Node", "http", "", ""}
	SocketIO           = Project{"socket-io", "Hello from Socket.IO", "server", "", ""}
	NPMStart           = Project{"npm-start", "Hello from npm start", "server", "", ""}
	FunctionsFramework = Project{"functions-framework", "Hello from the Functions Framework", "server", "", ""}

	All = []Project{
		Express, ExpressGenerator, Koa, KoaExported, FastifyExported, Fastify, FastifyCLI, Hono, HTTP, SocketIO, NPMStart, FunctionsFramework,
	}
)

// Dir returns the project's folder, with its packages installed. Tests share it, and must not change it.
func (p Project) Dir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(checkout.Path(".dev/node-apps/" + p.Name))
	if err != nil {
		t.Fatalf("run test/tools/install apps: %v", err)
	}
	return dir
}
