// Package lambdaapps makes projects that were written for AWS Lambda, from test/apps/lambda.
// test/tools/apps/lambda.sh builds and installs what they need.
package lambdaapps

import (
	"os"
	"path/filepath"
	"testing"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/testutil/checkout"
)

// A Project answers a GET with "Hello, NAME, from FUNCTION at PATH", for the name in the query or else in
// a cookie. It answers a PUT with its body, and other methods with 400.
type Project struct {
	// Name is a valid name for a function.
	Name string
	// Runtime is that of the pool that it is meant for.
	Runtime string
}

// The projects.
var (
	Python = Project{"lambda-python", api.RuntimePython}
	Node   = Project{"lambda-node", api.RuntimeNode}
	Go     = Project{"lambda-go", api.RuntimeExec}

	All = []Project{Python, Node, Go}
)

// Make writes the project to a new folder, as it would be zipped for Lambda.
func (p Project) Make(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	var err error
	if p == Go {
		err = os.WriteFile(filepath.Join(dir, "bootstrap"), Bootstrap(t, "hello"), 0o755)
	} else {
		err = os.CopyFS(dir, os.DirFS(checkout.Path("test/apps/lambda/"+p.Runtime)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Bootstrap returns one of the programs in test/apps/lambda/go, built.
func Bootstrap(t testing.TB, name string) []byte {
	t.Helper()
	program, err := os.ReadFile(checkout.Path(".dev/lambda-go/" + name))
	if err != nil {
		t.Fatalf("%v; run test/tools/install apps", err)
	}
	return program
}

// Adapters returns a module that exports a handler for each of npm's adapters, and the node_modules that it needs.
func Adapters() (module, nodeModules string) {
	return checkout.Path("test/apps/lambda/adapters/index.js"), checkout.Path(".dev/lambda-adapters/node_modules")
}
