//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

// The CLI's exit codes, as docs/reference/cli-behavior.md lists them.
const (
	cliFailed        = 1
	cliMisused       = 2
	cliNotReady      = 3
	cliPlatformError = 5
	cliFunctionError = 6
)

// A cliUser types commands in a test's namespace.
type cliUser struct {
	*harness.Harness
	t *testing.T
}

// The stories run in turn on one pool, which keeps the test light on pods.
func TestCLI(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Simmer("env", "create", "python", "--image", h.Image(harness.Python), "--runtime", "python", "--replicas", "2")
	if len(h.Spares("python")) == 0 {
		t.Fatal("env create returned before a pod was ready")
	}
	for _, story := range []struct {
		name string
		run  func(cliUser)
	}{
		{"a function is updated, rolled back and deleted", cliUser.changesAFunction},
		{"a folder with binary files keeps its paths", cliUser.sendsAFolder},
		{"routes carry calls and show conflicts", cliUser.managesRoutes},
		{"printed manifests apply", cliUser.appliesManifests},
		{"an application is copied and adopted", cliUser.adoptsAnApplication},
		{"a function with no pool says why", cliUser.lacksAPool},
		{"code that does not load says why", cliUser.sendsBrokenCode},
		{"bad input is refused", cliUser.sendsBadInput},
	} {
		t.Run(story.name, func(t *testing.T) { story.run(cliUser{h.For(t), t}) })
	}
}

// folder writes files to a new folder and returns its path.
func (u cliUser) folder(files harness.Files) string {
	dir := u.t.TempDir()
	for name, content := range files {
		u.Must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		u.Must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func (u cliUser) file(name, content string) string {
	return filepath.Join(u.folder(harness.Files{name: content}), name)
}

func (u cliUser) returning(expression string) string {
	return u.file("main.py", "def main(context):\n    return "+expression+"\n")
}

// fails runs the CLI, expects an exit code and returns standard error.
func (u cliUser) fails(code int, args ...string) string {
	u.t.Helper()
	output, err := u.Try("simmer", args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != code {
		u.t.Fatalf("simmer %q: want exit code %d, got %v", args, code, err)
	}
	return output.Stderr
}

// sees checks that text matches each regular expression.
func (u cliUser) sees(text string, patterns ...string) {
	u.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			u.t.Errorf("nothing matches %q in:\n%s", pattern, text)
		}
	}
}

// invoke is the command line for a call through the routers' Service.
func (u cliUser) invoke(function string, args ...string) []string {
	return append([]string{"fn", "invoke", function, "--router", u.Service().URL("")}, args...)
}

// publicError calls a function as a stranger would, and returns the error's message.
func (u cliUser) publicError(function string, reason api.Reason) string {
	u.t.Helper()
	response := u.Call(harness.Request{Path: u.Path(function)})
	var body struct{ Reason, Message, RequestID string }
	if err := json.Unmarshal([]byte(response.Body), &body); err != nil || response.Status < http.StatusInternalServerError ||
		response.Reason() != reason || body.Reason != string(reason) || body.Message == "" || body.RequestID == "" {
		u.t.Errorf("got %s, want a 5xx with the reason %s, a message and a request ID", response, reason)
	}
	if strings.Contains(response.Body, "Traceback") || strings.Contains(response.Body, "hunter2") {
		u.t.Errorf("the public error shows a traceback or source: %s", response)
	}
	return body.Message
}

func (u cliUser) status(function string, reason api.Reason) string {
	u.t.Helper()
	return u.AwaitReason(u.NewFunction(function, "", nil), reason).Message
}

func (u cliUser) changesAFunction() {
	path := u.Path("hello")
	u.Simmer("function", "create", "--name", "hello", "--env", "python", "--code", u.returning(`"one"`), "--route", path, "--timeout", "7s")
	u.sees(u.Simmer("fn", "list"), `hello +python +True +Ready +\d +[0-9a-f]{10} `)
	u.sees(u.Get(path), "^one$")
	u.sees(u.Run("env", "SIMMER_ROUTER=", "simmer", "-n", u.Namespace, "fn", "invoke", "hello"), "^one$") // through the API server
	u.AwaitInstances("hello", 1)
	u.sees(u.Simmer("env", "list"), `python +python +\S+ +\d/2 +1 +0\n`)

	u.Simmer("fn", "update", "hello", "--code", u.returning(`"two"`))
	u.sees(u.Get(path), "^two$")
	u.sees(u.fails(cliNotReady, "fn", "update", "hello", "--code", u.returning(")")), "SyntaxError", `main\.py\D+2`, "still serves")
	u.sees(u.Get(path), "^two$")
	u.sees(u.Simmer("fn", "history", "hello"), `\n1 +\S+ +- `, `\n2 +\S+ +serving `, `\n3 +\S+ +latest `)

	u.Simmer("fn", "rollback", "hello")
	u.sees(u.Get(path), "^two$")
	u.Simmer("fn", "update", "hello", "--max-instances", "5")
	u.Simmer("fn", "rollback", "hello", "--to", "1")
	u.sees(u.Get(path), "^one$")
	u.sees(u.Simmer("fn", "list", "-o", "yaml"), "timeout: 7s", "maxInstances: 5")

	u.Simmer("fn", "delete", "hello")
	u.sees(u.Simmer("route", "list", "-o", "name"), "^$")
	u.AwaitInstances("hello", 0)
}

func (u cliUser) sendsAFolder() {
	code := u.folder(harness.Files{
		"app/main.py":  "def main():\n    return open('app/data.bin', 'rb').read()\n",
		"app/data.bin": "\x00\xff\r\n",
		".git/HEAD":    "litter",
	})
	u.Simmer("fn", "create", "folder", "--env", "python", "--code", code, "--handler", "app.main.main", "--route", u.Path("folder"))
	if got, want := u.Simmer(u.invoke("folder")...), "\x00\xff\r\n"; got != want {
		u.t.Errorf("got %q, want %q", got, want)
	}

	u.Kubectl("delete", "functions.simmer.dev", "folder")
	u.Eventually("the route has gone with its function", func() error {
		if routes := u.Simmer("route", "list", "-o", "name"); strings.Contains(routes, "/folder") {
			return fmt.Errorf("there is still %s", routes)
		}
		return nil
	})
}

func (u cliUser) managesRoutes() {
	u.Simmer("fn", "create", "echo", "--env", "python", "--code", u.file("main.py", `
def main(context):
    if context.params["id"] == "boom":
        raise ValueError("hunter2")
    return [context.method, context.params["id"], context.headers.get("X-Note"), context.json], int(context.query.get("status", 200))
`))

	route := []string{"--function", "echo", "--path", u.Path("{id}"), "--method", "GET,PUT", "--host", u.Host()}
	u.Simmer(append([]string{"route", "create", "first"}, route...)...)
	u.sees(u.Simmer(u.invoke("echo", "-X", "PUT", "--path", u.Path("7"), "-H", "X-Note: hi", "-d", "42")...), `\["PUT", ?"7", ?"hi", ?42\]`)
	u.sees(u.fails(cliFunctionError, u.invoke("echo", "-X", "PUT", "--path", u.Path("7"), "-q", "status=418", "-d", "42")...), "418")
	u.sees(u.fails(cliPlatformError, u.invoke("echo", "--path", u.Path("boom"))...), "FunctionError", "Request ID", "simmer logs echo --request-id")

	u.sees(u.fails(cliNotReady, append([]string{"route", "create", "second"}, route...)...), "RouteConflict", "route was created")
	u.sees(u.Simmer("route", "list"), `first +GET,PUT .* True`, `second .* RouteConflict`)
	u.sees(u.fails(cliFailed, "fn", "create", "first", "--env", "python", "--code", u.returning("1"), "--route", u.Path("new")), "Nothing was created")
	u.sees(u.fails(cliFailed, "fn", "history", "first"), "no function")

	u.Simmer("route", "delete", "first", "second")
	u.Simmer("fn", "delete", "echo")
}

func (u cliUser) appliesManifests() {
	manifest := u.Simmer("fn", "create", "gitops", "--env", "python", "--code", u.returning("1"), "--route", u.Path("gitops"), "--dry-run=client", "-o", "yaml")
	u.Kubectl("apply", "-f", u.file("function.yaml", manifest))
	u.AwaitReason(u.NewRoute("gitops"), api.ReasonReady)
	u.sees(u.Simmer("fn", "update", "gitops", "--timeout", "9s", "--dry-run=server", "-o", "yaml"), "timeout: 9s")
	u.sees(u.Simmer("fn", "delete", "gitops"), "^function.simmer.dev/gitops deleted\n$")
	u.Simmer("route", "delete", "gitops")

	pool := u.Simmer("env", "create", "printed", "--image", u.Image(harness.Node), "--runtime", "node", "--dry-run=client", "-o", "yaml")
	injected := u.Simmer("inject", "-f", u.file("pool.yaml", pool))
	u.sees(injected, "name: "+api.FetcherName)
	u.Kubectl("apply", "--dry-run=server", "--warnings-as-errors", "-f", u.file("injected.yaml", injected))
	u.sees(u.Simmer("version"), `^simmer \S+`)
}

func (u cliUser) adoptsAnApplication() {
	web := u.Pool("web", harness.Python, 1, func(d *appsv1.Deployment) {
		pod := &d.Spec.Template
		pod.Labels, pod.Annotations = map[string]string{"app": "web"}, nil
		pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
		pod.Spec.Containers[0].Command = []string{"python3", "-m", "http.server"}
	})
	u.Create(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "web"}, Ports: []corev1.ServicePort{{Port: 8000}}},
	})
	output, err := u.Try("simmer", "env", "adopt", "web", "--runtime", "python", "--dry-run=server")
	u.Must(err)
	u.sees(output.Stdout, `http\.server`)
	if count := strings.Count(output.Stdout+output.Stderr, `Service "web"`); count != 1 {
		u.t.Errorf("the Service is named %d times, want once: %+v", count, output)
	}

	u.Simmer("env", "adopt", "web", "--runtime", "python", "--copy", "--env", "copy", "--replicas", "1")
	generation := web.Generation
	u.Must(u.Refresh(web))
	if selected := u.Pods(map[string]string{"app": "web"}); web.Generation != generation || len(selected) != 1 || len(u.Spares("copy")) != 1 {
		u.t.Errorf("want the application untouched beside a ready copy; it has generation %d and %d pods", web.Generation, len(selected))
	}

	u.Simmer("env", "adopt", "web", "--runtime", "python")
	if len(u.Spares("web")) != 1 {
		u.t.Error("env adopt returned before a pod was ready")
	}
	u.Kubectl("delete", "deployment", "web", "web-pool", "--wait=false")
}

func (u cliUser) lacksAPool() {
	u.Simmer("env", "create", "empty", "--image", u.Image(harness.Python), "--runtime", "python", "--replicas", "0")
	for environment, reason := range map[string]api.Reason{"pyhton": api.ReasonEnvironmentNotFound, "empty": api.ReasonPoolEmpty} {
		stderr := u.fails(cliNotReady, "fn", "create", environment, "--env", environment, "--code", u.returning("1"), "--route", u.Path(environment))
		u.sees(stderr, string(reason), "were created")
		if reason == api.ReasonEnvironmentNotFound {
			u.sees(stderr, "Environments in .*python")
		}
		u.sees(u.status(environment, reason), environment)
		u.AwaitReason(u.NewRoute(environment), api.ReasonReady)
		u.publicError(environment, reason)
		u.Simmer("fn", "delete", environment)
	}
}

func (u cliUser) sendsBrokenCode() {
	for _, broken := range []struct {
		name, code string
		reason     api.Reason
		cause      string
		lazy       bool
	}{
		{"python2", "def main():\n    print 'hunter2'\n", api.ReasonSyntaxError, `main\.py\D+2`, false},
		{"no-handler", "password = 'hunter2'\n", api.ReasonHandlerNotFound, "main", false},
		{"no-module", "import left_pad  # hunter2\n", api.ReasonModuleNotFound, "left_pad", true},
	} {
		create := []string{"fn", "create", broken.name, "--env", "python", "--code", u.file("main.py", broken.code), "--route", u.Path(broken.name)}
		if broken.lazy {
			u.Simmer(append(create, "--lazy")...)
		} else {
			u.sees(u.fails(cliNotReady, create...), string(broken.reason), broken.cause)
			u.AwaitReason(u.NewRoute(broken.name), api.ReasonReady)
		}
		u.sees(u.fails(cliPlatformError, u.invoke(broken.name)...), string(broken.reason), broken.cause, `Request ID: \S{8}`, "Status of function")
		u.sees(u.status(broken.name, broken.reason), broken.cause)
		u.sees(u.publicError(broken.name, broken.reason), broken.cause)
		u.Simmer("fn", "delete", broken.name)
	}
}

func (u cliUser) sendsBadInput() {
	huge := u.folder(harness.Files{"main.py": "#", "model.bin": ""})
	u.Must(os.Truncate(filepath.Join(huge, "model.bin"), 2<<30))
	create := []string{"fn", "create", "bad", "--env", "python", "--code"}
	u.sees(u.fails(cliFailed, append(create, huge)...), "model.bin", "1024 MiB", "simmerignore")
	u.sees(u.fails(cliMisused, append(create, u.returning("1"), "--route", "/a/{b")...), "invalid route")
	u.sees(u.fails(cliFailed, append(create, u.returning("1"), "--concurrency", "99999")...), "concurrency", "Nothing was created")
	u.sees(u.fails(cliFailed, "fn", "history", "bad"), "no function")

	pool := u.Simmer("env", "create", "bad", "--image", u.Image(harness.Python), "--runtime", "python", "--dry-run", "-o", "yaml")
	manifest := u.file("pool.yaml", strings.Replace(pool, "runtime: python", "runtime: pyhton", 1))
	u.sees(u.fails(cliFailed, "inject", "-f", manifest), `pool\.yaml:1`, api.AnnotationRuntime, `"python"`)
	output, _ := u.Try("kubectl", "apply", "-f", manifest)
	u.sees(output.Stderr, "denied", api.AnnotationRuntime, `"python"`)

	u.sees(u.fails(cliNotReady, "env", "create", "bad", "--image", "absent", "--image-pull-policy", "Never", "--replicas", "1"), "ImagePullFailed", "absent")
}
