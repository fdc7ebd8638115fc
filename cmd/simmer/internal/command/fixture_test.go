package command

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

const (
	namespace = "team"
	helloCode = "def main():\n    return 'hello'\n"
)

// A fixture runs commands in a folder of its own, against a fake cluster.
type fixture struct {
	*testing.T
	// store is the cluster as the test sees it, without the hooks.
	store client.WithWatch
	// report plays poolctl, on each object that a command reads. By default all is Ready.
	report func(client.Object)
	// admit plays admission, on each object that a command writes.
	admit func(obj client.Object, dryRun bool) error
	// prepare adjusts the app before a command runs.
	prepare func(*app)
	stdin   string
	stdout  io.Writer
}

func newFixture(t *testing.T, objects ...client.Object) *fixture {
	f := &fixture{
		T:       t,
		store:   fake.NewClientBuilder().WithScheme(newApp(genericiooptions.NewTestIOStreamsDiscard()).scheme).WithObjects(objects...).Build(),
		report:  func(obj client.Object) { setReady(obj, api.ReasonReady, "") },
		admit:   func(client.Object, bool) error { return nil },
		prepare: func(*app) {},
		stdout:  io.Discard,
	}
	t.Chdir(t.TempDir())
	t.Setenv("SIMMER_ROUTER", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	f.useServer("https://127.0.0.1:1")
	f.write("hello.py", helloCode)
	return f
}

func (f *fixture) useServer(url string) {
	f.Setenv("KUBECONFIG", f.write("kubeconfig", `
current-context: test
contexts: [{name: test, context: {cluster: test, namespace: `+namespace+`}}]
clusters: [{name: test, cluster: {server: "`+url+`"}}]`))
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(name, content string) string {
	f.must(os.WriteFile(name, []byte(content), 0o600))
	path, err := filepath.Abs(name)
	f.must(err)
	return path
}

func (f *fixture) newClient(*rest.Config, client.Options) (client.Client, error) {
	return interceptor.NewClient(f.store, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			err := c.Get(ctx, key, obj)
			if err == nil {
				f.report(obj)
			}
			return err
		},
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, options ...client.CreateOption) error {
			if err := f.admit(obj, slices.Contains(options, client.CreateOption(client.DryRunAll))); err != nil {
				return err
			}
			obj.SetUID(uuid.NewUUID())
			obj.SetGeneration(1)
			return c.Create(ctx, obj, options...)
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, options ...client.PatchOption) error {
			if err := f.admit(obj, slices.Contains(options, client.PatchOption(client.DryRunAll))); err != nil {
				return err
			}
			obj.SetGeneration(obj.GetGeneration() + 1)
			return c.Patch(ctx, obj, patch, options...)
		},
	}), nil
}

type result struct {
	*testing.T
	stdout, stderr string
}

// run runs a command line, followed by arguments that may hold spaces, and checks its exit code.
func (f *fixture) run(want exitCode, line string, more ...string) result {
	f.Helper()
	var stdout, stderr strings.Builder
	a := newApp(genericiooptions.IOStreams{In: strings.NewReader(f.stdin), Out: io.MultiWriter(&stdout, f.stdout), ErrOut: &stderr})
	a.newClient, a.statusLag = f.newClient, 0
	f.prepare(a)
	if got := a.run(f.Context(), slices.Concat([]string{}, strings.Fields(line), more)); got != int(want) {
		f.Fatalf("simmer %s %q: exit code %d, want %d\n%s%s", line, more, got, want, &stdout, &stderr)
	}
	return result{f.T, stdout.String(), stderr.String()}
}

// prints checks standard output, whatever the width of its columns.
func (r result) prints(lines ...string) result {
	r.Helper()
	var got []string
	for line := range strings.Lines(r.stdout) {
		got = append(got, strings.Join(strings.Fields(line), " "))
	}
	if !slices.Equal(got, lines) {
		r.Errorf("standard output is\n%swant\n%s", r.stdout, strings.Join(lines, "\n"))
	}
	return r
}

// says checks that standard error holds each phrase.
func (r result) says(phrases ...string) result {
	r.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(r.stderr, phrase) {
			r.Errorf("standard error lacks %q:\n%s", phrase, r.stderr)
		}
	}
	return r
}

// stored returns the named object, or nil if there is none.
func stored[T any, P interface {
	*T
	client.Object
}](f *fixture, name string) P {
	f.Helper()
	obj := P(new(T))
	err := f.store.Get(f.Context(), client.ObjectKey{Namespace: namespace, Name: name}, obj)
	if apierrors.IsNotFound(err) {
		return nil
	}
	f.must(err)
	return obj
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: uuid.NewUUID()}
}

func newFunction(name string) *v1alpha1.Function {
	return &v1alpha1.Function{ObjectMeta: named(name), Spec: v1alpha1.FunctionSpec{
		Environment: "python",
		Source:      v1alpha1.Source{Files: map[string]string{"old.py": "old"}},
	}}
}

func newRoute(name string, spec v1alpha1.RouteSpec) *v1alpha1.Route {
	return &v1alpha1.Route{ObjectMeta: named(name), Spec: spec}
}

func setReady(obj client.Object, reason api.Reason, message string) {
	condition := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: string(reason), Message: message}
	if reason == api.ReasonReady {
		condition.Status = metav1.ConditionTrue
	}
	switch obj := obj.(type) {
	case *v1alpha1.Function:
		obj.Status.ObservedGeneration, obj.Status.Conditions = obj.Generation, []metav1.Condition{condition}
	case *v1alpha1.Trigger:
		obj.Status.ObservedGeneration, obj.Status.Conditions = obj.Generation, []metav1.Condition{condition}
	case *v1alpha1.Route:
		obj.Status.ObservedGeneration, obj.Status.Conditions = obj.Generation, []metav1.Condition{condition}
	}
}

// reporting has each T show the given reasons on successive reads, and then keep
// to the last. It returns the number of reads so far.
func reporting[T client.Object](f *fixture, message string, reasons ...api.Reason) *int {
	reads, others := 0, f.report
	f.report = func(obj client.Object) {
		if _, ok := obj.(T); !ok {
			others(obj)
			return
		}
		setReady(obj, reasons[min(reads, len(reasons)-1)], message)
		reads++
	}
	return &reads
}
