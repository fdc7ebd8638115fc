package command_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

func TestMistakesOnTheCommandLineAreExplained(t *testing.T) {
	const create = "fn create hello --env python --code hello.py "
	f := commandtest.New(t)
	for line, want := range map[string]string{
		"fuction list":                             "did you mean function?",
		"fn craete hello --env python":             "did you mean create?",
		"fn create hello --cod hello.py":           "did you mean --code?",
		"fn create --env a --code b":               "a name is required",
		"fn create hello":                          "missing --env and --code",
		"fn create Hello_1":                        "lower-case letters",
		"fn list -o xml":                           "must be one of json, yaml, wide, name",
		"options extra":                            `unexpected argument "extra"`,
		"fnn list":                                 "did you mean function?",
		"get functions":                            "did you mean 'simmer function list'?",
		"invoke hello":                             "did you mean 'simmer function invoke' or 'simmer trigger fire'?",
		"fn undo hello":                            "did you mean rollback?",
		"fn create hello -env python":              "did you mean --env?",
		"fn update hello":                          "nothing to change",
		create + "--name other":                    "expected one name",
		create + "--max-instances 0":               "--max-instances must be at least 1",
		create + "--timeout 0":                     "--timeout must be at least 1ms",
		create + "--dry-run=maybe":                 "must be one of none, client, server",
		create + "--method GET":                    "give --route or --prefix",
		create + "--route /a --prefix /b":          "only one of --route and --prefix",
		create + "--route hello":                   `must start with "/"`,
		"route create r --function hello":          "give --path or --prefix",
		"env create e":                             "missing --image",
		"env create e --image i --runtime ruby":    "must be one of python, node, exec",
		"env create e --image i --limits cpu=lots": "cpu=lots is not a quantity",
		"env create e --image i --run-as-user 0":   "above 0",
		"env create e --image i --port 70000":      "from 1 to 65535",
		"pool delete python":                       "delete it with kubectl",
		"inject":                                   "missing -f",
	} {
		f.Run(clierr.ExitUsage, line).Prints().Says(want, "--help")
	}
	if commandtest.Stored[v1alpha1.Function](f, "hello") != nil {
		t.Error("a refused command created the function")
	}
}

func TestCommandsThatNeedNoClusterWorkWithoutOne(t *testing.T) {
	f := commandtest.New(t)
	t.Setenv("KUBECONFIG", f.Write("empty", ""))
	for line, want := range map[string]string{
		"":                                 "Manage resources:",
		"version":                          " (from source, go",
		"--version":                        " (from source, go",
		"options":                          "--request-timeout",
		"env create e --image i --dry-run": "deployment.apps/e created (dry run)",
		"route create r --function f --path / --dry-run":     "route.simmer.dev/r created (dry run)",
		"fn create f --env python --code hello.py --dry-run": "function.simmer.dev/f created (dry run)",
	} {
		if got := f.Run(0, line).Stdout; !strings.Contains(got, want) {
			t.Errorf("simmer %s printed %q, want %q", line, got, want)
		}
	}
	f.Run(clierr.ExitFailure, "fn list").Says("KUBECONFIG")
}

func TestClusterWithoutSimmerIsNamedAsTheCause(t *testing.T) {
	discovery := http.NewServeMux()
	discovery.HandleFunc("/{root}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Write([]byte("{}"))
	})
	server := httptest.NewServer(discovery)
	defer server.Close()
	f := commandtest.New(t)
	f.UseServer(server.URL)
	f.Prepare = func(a *cli.App) { a.NewClient = client.New }
	f.Run(clierr.ExitFailure, "fn list").Says("Simmer is not installed")
}

func TestClusterThatDoesNotAnswerIsNamedAsTheCause(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	f := commandtest.New(t)
	f.UseServer(server.URL)
	f.Prepare = func(a *cli.App) { a.NewClient = client.New }
	f.Run(clierr.ExitFailure, "fn get a b").Says("the cluster at " + server.URL + " is up")
}

func TestALongWaitDoesNotFallSilent(t *testing.T) {
	f := commandtest.New(t)
	f.Prepare = func(a *cli.App) { a.ReminderInterval = time.Millisecond }
	commandtest.Reporting[*v1alpha1.Function](f, "no pod yet", api.ReasonPoolNotReady, api.ReasonPoolNotReady, api.ReasonReady)
	f.Run(0, "fn create hello --env python --code hello.py").Says("Waiting for function hello: PoolNotReady", "Still waiting for function hello, after ")
}

func TestAdmissionWarningsArePrintedOnce(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Add("Warning", `299 - "mind the gap"`)
		if r.URL.Query().Has("dryRun") {
			w.Header().Add("Warning", `299 - "the function does not exist"`)
		}
		if _, err := io.Copy(w, r.Body); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	f := commandtest.New(t)
	f.UseServer(server.URL)
	f.Prepare = func(a *cli.App) {
		a.NewClient = func(config *rest.Config, options client.Options) (client.Client, error) {
			mapper := meta.NewDefaultRESTMapper(nil)
			mapper.Add(v1alpha1.GroupVersion.WithKind("Function"), meta.RESTScopeNamespace)
			mapper.Add(v1alpha1.GroupVersion.WithKind("Route"), meta.RESTScopeNamespace)
			options.Mapper = mapper
			return client.New(config, options)
		}
	}
	got := f.Run(0, "fn create hello --env python --code hello.py --route /hello --wait=false").Stderr
	if want := "Warning: mind the gap\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommonFailuresAreWordedForPeople(t *testing.T) {
	f := commandtest.New(t)
	const create = "fn create hello --env python --code hello.py"
	f.Admit = func(client.Object, bool) error {
		return apierrors.NewInternalError(errors.New(`failed calling webhook "functions.simmer.dev": no endpoints available`))
	}
	f.Run(clierr.ExitFailure, create).Says("Simmer's webhook does not answer", "'simmer check'")
	f.Admit = func(client.Object, bool) error {
		return &url.Error{Op: "Post", URL: "https://127.0.0.1:1/a", Err: context.Canceled}
	}
	f.Run(clierr.ExitInterrupted, create).Says("error: interrupted\nNothing was created.")
}
