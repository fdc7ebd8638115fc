// Package commandtest runs the CLI against a fake cluster, for the tests of its commands.
package commandtest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/cmd/simmer/internal/command"
	"simmer.dev/simmer/internal/rpc/invocation"
)

// The kubeconfig's namespace, and the content of hello.py.
const (
	Namespace = "team"
	HelloCode = "def main():\n    return 'hello'\n"
)

// A Fixture runs commands in a folder of its own, against a fake cluster.
type Fixture struct {
	*testing.T
	// Store is the cluster as the test sees it, without the hooks.
	Store client.WithWatch
	// Report plays poolctl, on each object that a command reads. By default all is Ready.
	Report func(client.Object)
	// Admit plays admission, on each object that a command writes.
	Admit func(obj client.Object, dryRun bool) error
	// Allows plays the authorizer, for a command that asks it. as is whom the command impersonates, if anyone.
	Allows func(as string, action authorizationv1.ResourceAttributes) bool
	// Prepare adjusts the app before a command runs.
	Prepare func(*cli.App)
	Stdin   string
	Stdout  io.Writer
}

// New returns a Fixture whose cluster holds objects, and whose folder holds hello.py.
func New(t *testing.T, objects ...client.Object) *Fixture {
	f := &Fixture{
		T:       t,
		Store:   fake.NewClientBuilder().WithScheme(cluster.Scheme).WithObjects(objects...).Build(),
		Report:  func(obj client.Object) { SetReady(obj, api.ReasonReady, "") },
		Admit:   func(client.Object, bool) error { return nil },
		Allows:  func(string, authorizationv1.ResourceAttributes) bool { return true },
		Prepare: func(*cli.App) {},
		Stdout:  io.Discard,
	}
	t.Chdir(t.TempDir())
	t.Setenv("SIMMER_ROUTER", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	f.UseServer("https://127.0.0.1:1")
	f.Write("hello.py", HelloCode)
	return f
}

// UseServer points the kubeconfig at url, for requests that do not go to the fake client.
func (f *Fixture) UseServer(url string) {
	f.Setenv("KUBECONFIG", f.Write("kubeconfig", `
current-context: test
contexts: [{name: test, context: {cluster: test, namespace: `+Namespace+`}}]
clusters: [{name: test, cluster: {server: "`+url+`"}}]`))
}

// Must ends the test if err is not nil.
func (f *Fixture) Must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Write writes a file, and returns its absolute path.
func (f *Fixture) Write(name, content string) string {
	f.Must(os.WriteFile(name, []byte(content), 0o600))
	path, err := filepath.Abs(name)
	f.Must(err)
	return path
}

func (f *Fixture) newClient(config *rest.Config, _ client.Options) (client.Client, error) {
	return interceptor.NewClient(f.Store, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			err := c.Get(ctx, key, obj)
			if err == nil {
				f.Report(obj)
			}
			return err
		},
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, options ...client.CreateOption) error {
			if review, ok := obj.(*authorizationv1.SelfSubjectAccessReview); ok {
				review.Status.Allowed = f.Allows(config.Impersonate.UserName, *review.Spec.ResourceAttributes)
				return nil
			}
			if err := f.Admit(obj, slices.Contains(options, client.CreateOption(client.DryRunAll))); err != nil {
				return err
			}
			obj.SetUID(uuid.NewUUID())
			obj.SetGeneration(1)
			return c.Create(ctx, obj, options...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, options ...client.PatchOption) error {
			if err := f.Admit(obj, slices.Contains(options, client.PatchOption(client.DryRunAll))); err != nil {
				return err
			}
			obj.SetGeneration(obj.GetGeneration() + 1)
			return c.Patch(ctx, obj, patch, options...)
		},
	}), nil
}

// NewApp returns an App whose cluster is the fake one.
func (f *Fixture) NewApp(streams genericiooptions.IOStreams) *cli.App {
	a := cli.NewApp(streams, command.Version())
	a.NewClient, a.StatusLag = f.newClient, 0
	f.Prepare(a)
	return a
}

// Run runs a command line, followed by arguments that may hold spaces, and checks its exit code.
func (f *Fixture) Run(want clierr.ExitCode, line string, more ...string) Result {
	f.Helper()
	var stdout, stderr strings.Builder
	a := f.NewApp(genericiooptions.IOStreams{In: strings.NewReader(f.Stdin), Out: io.MultiWriter(&stdout, f.Stdout), ErrOut: &stderr})
	if got := a.Execute(f.Context(), command.New(a), slices.Concat([]string{}, strings.Fields(line), more)); got != int(want) {
		f.Fatalf("simmer %s %q: exit code %d, want %d\n%s%s", line, more, got, want, &stdout, &stderr)
	}
	return Result{f.T, stdout.String(), stderr.String()}
}

// Stored returns the named object, or nil if there is none.
func Stored[T any, P interface {
	*T
	client.Object
}](f *Fixture, name string) P {
	f.Helper()
	obj := P(new(T))
	err := f.Store.Get(f.Context(), client.ObjectKey{Namespace: Namespace, Name: name}, obj)
	if apierrors.IsNotFound(err) {
		return nil
	}
	f.Must(err)
	return obj
}

// Reporting has each T show the given reasons on successive reads, and then keep
// to the last. It returns the number of reads so far.
func Reporting[T client.Object](f *Fixture, message string, reasons ...api.Reason) *int {
	reads, others := 0, f.Report
	f.Report = func(obj client.Object) {
		if _, ok := obj.(T); !ok {
			others(obj)
			return
		}
		SetReady(obj, reasons[min(reads, len(reasons)-1)], message)
		reads++
	}
	return &reads
}

// CreateHello is a command line that creates a function and its route.
const CreateHello = "function create --name hello --env python --code hello.py --route /hello"

// BeforeList has the cluster call before ahead of each list, and answer with its error.
func (f *Fixture) BeforeList(before func(client.ObjectList) error) {
	f.Store = interceptor.NewClient(f.Store, interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if err := before(list); err != nil {
				return err
			}
			return c.List(ctx, list, options...)
		},
	})
}

// FailingOnPods has BeforeList fail each list of pods.
func FailingOnPods(err error) func(client.ObjectList) error {
	return func(list client.ObjectList) error {
		if _, ok := list.(*corev1.PodList); ok {
			return err
		}
		return nil
	}
}

// ErrPodsForbidden is the answer to a user who may not list pods.
var ErrPodsForbidden = apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no right"))

// ProxyToRouter plays the API server and a router. Each call is answered with its Invocation and its target.
func (f *Fixture) ProxyToRouter() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/namespaces/simmer-system/services/https:simmer-router-internal:tls-invoke/proxy/"+Namespace {
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, `{"kind": "Status", "code": 404, "reason": "NotFound", "message": "no such service"}`)
			return
		}
		pass := Stored[v1alpha1.Invocation](f, invocation.Name(r.Header.Get(invocation.HeaderKey)))
		socket, err := websocket.Accept(w, r, nil)
		f.Must(err)
		conn := websocket.NetConn(r.Context(), socket, websocket.MessageBinary)
		defer conn.Close()
		call, err := http.ReadRequest(bufio.NewReader(conn))
		f.Must(err)
		body, _ := io.ReadAll(call.Body)
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%v %s %s %s", pass.Spec, call.Method, call.RequestURI, body)
	}))
	f.Cleanup(server.Close)
	f.UseServer(server.URL)
}
