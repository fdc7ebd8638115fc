// Package pythonapps makes Python projects as their frameworks' generators and tutorials do,
// and serves the real libraries that they need. test/tools/apps/python.sh installs those.
package pythonapps

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/internal/testutil/checkout"
)

// The administrator of the Django project.
const (
	User     = "ada"
	Password = "analytical-engine"
)

// A Project is an application of one framework.
type Project struct {
	// Name is a valid name for a function.
	Name string
	// Page is a path that answers 200. Django's needs the Host localhost.
	Page string

	requirements []string
	generate     func(t testing.TB, dir string)
}

// The projects.
var (
	Django       = Project{"django", "/admin/login/", []string{"django"}, startProject}
	Flask        = Project{"flask", "/login", []string{"flask"}, copyOf("flask")}
	FlaskFactory = Project{"flask-factory", "/", []string{"flask"}, copyOf("factory")}
	FastAPI      = Project{"fastapi", "/items/1", []string{"fastapi", "uvicorn", "httptools", "websockets"}, copyOf("fastapi")}

	All = []Project{Django, Flask, FlaskFactory, FastAPI}
)

// Make writes the project to a new folder. Its requirements.txt names indexURL, where Index is served, unless that is empty.
func (p Project) Make(t testing.TB, indexURL string) string {
	t.Helper()
	dir := t.TempDir()
	p.generate(t, dir)
	lines := p.requirements
	if indexURL != "" {
		index, err := url.Parse(indexURL)
		must(t, err)
		lines = append([]string{"--index-url " + indexURL, "--trusted-host " + index.Hostname()}, lines...)
	}
	must(t, os.WriteFile(filepath.Join(dir, "requirements.txt"), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	return dir
}

// Index is a package index, at its root, with the libraries as wheels for Python 3.13.
func Index() http.Handler { return http.FileServer(http.Dir(checkout.Path(".dev/python-wheels"))) }

// Environment returns a folder that can stand for a .venv in which all the libraries are installed.
func Environment() string { return checkout.Path(".dev/python-apps") }

// Python returns the interpreter of Environment.
func Python() string { return filepath.Join(Environment(), "bin", "python3") }

// startProject takes the first steps of Django's tutorial.
func startProject(t testing.TB, dir string) {
	t.Helper()
	for _, args := range [][]string{
		{"-m", "django", "startproject", "mysite", "."},
		{"manage.py", "migrate"},
		{"manage.py", "createsuperuser", "--no-input", "--username", User, "--email", User + "@example.com"},
	} {
		command := exec.Command(Python(), args...)
		command.Dir, command.Env = dir, append(os.Environ(), "DJANGO_SUPERUSER_PASSWORD="+Password)
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v; run test/tools/install apps\n%s", command, err, out)
		}
	}
}

func copyOf(name string) func(testing.TB, string) {
	return func(t testing.TB, dir string) {
		t.Helper()
		must(t, os.CopyFS(dir, os.DirFS(checkout.Path("test/internal/pythonapps/testdata/"+name))))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
