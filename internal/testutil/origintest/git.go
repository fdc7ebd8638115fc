// Package origintest runs the places that tests fetch code from: Git, a registry and
// a package index.
package origintest

import (
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The login that the servers demand.
const (
	User     = "deployer"
	Password = "correct-horse-battery"
)

// Files are contents by path.
type Files = map[string]string

// Guard lets only User through to a handler.
func Guard(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != User || password != Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "who is "+r.Header.Get("Authorization")+"?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})
}

// RepositoryPath is where a Repository's handler serves it.
const RepositoryPath = "/shop"

// A Repository is a Git repository on the branch main.
type Repository struct {
	t testing.TB
	// Dir is its work tree.
	Dir string
}

// NewRepository returns an empty Repository.
func NewRepository(t testing.TB) *Repository {
	r := &Repository{t, filepath.Join(t.TempDir(), RepositoryPath)}
	must(t, os.Mkdir(r.Dir, 0o755))
	r.Git("init", "--initial-branch=main")
	return r
}

// Git runs a command in the repository, and returns what it prints.
func (r *Repository) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes files and commits the work tree. It returns the commit's ID.
func (r *Repository) Commit(files Files) string {
	r.t.Helper()
	Write(r.t, r.Dir, files)
	r.Git("add", "--all")
	r.Git("commit", "--allow-empty", "--message", "Change")
	return r.Git("rev-parse", "HEAD")
}

// Handler serves the repository to User, with Git's own server.
func (r *Repository) Handler() http.Handler {
	return Guard(&cgi.Handler{
		Path: filepath.Join(r.Git("--exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + filepath.Dir(r.Dir), "GIT_HTTP_EXPORT_ALL=1"},
	})
}

// Write writes files below dir, and returns dir.
func Write(t testing.TB, dir string, files Files) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
