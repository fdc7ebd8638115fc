package sources

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
)

const namespace = "team"

// A memoryStore is the store of one namespace.
type memoryStore struct {
	contents map[string][]byte
	keys     map[string]blobs.Result
	down     error
	// busy has each Put wait in vain for its turn.
	busy bool
}

func (s *memoryStore) add(content []byte) blobs.Result {
	result := blobs.Result{Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(content)), Size: int64(len(content))}
	s.contents[result.Digest] = content
	return result
}

func (s *memoryStore) Stat(_ context.Context, _, digest string) (int64, error) {
	content, ok := s.contents[digest]
	if s.down == nil && !ok {
		return 0, blobs.ErrNotFound
	}
	return int64(len(content)), s.down
}

func (s *memoryStore) Get(ctx context.Context, _, digest string) (io.ReadCloser, error) {
	_, err := s.Stat(ctx, "", digest)
	return io.NopCloser(bytes.NewReader(s.contents[digest])), err
}

func (s *memoryStore) Put(ctx context.Context, _, key string, r io.Reader) (blobs.Result, error) {
	if s.busy {
		<-ctx.Done()
		return blobs.Result{}, ctx.Err()
	}
	content, err := io.ReadAll(r)
	s.keys[key] = s.add(content)
	return s.keys[key], errors.Join(err, s.down)
}

func (s *memoryStore) Lookup(ctx context.Context, _, key string) (blobs.Result, error) {
	_, err := s.Stat(ctx, "", s.keys[key].Digest)
	return s.keys[key], err
}

func (*memoryStore) Delegate(access *prepare.Store, _ time.Duration) error {
	access.Ticket = "ticket"
	return nil
}

// A world is a cluster with the pool "python", in which the test plays the kubelet.
type world struct {
	*testing.T
	client.Client
	store  *memoryStore
	events *events.FakeRecorder
	pool   *appsv1.Deployment
	rules  policy.Rules
	now    time.Time
	// started counts the Jobs that were created, and wait is what the last pass asked for.
	started int
	wait    time.Duration
}

func newWorld(t *testing.T) *world {
	w := &world{
		T: t, now: time.Unix(1e9, 0), events: events.NewFakeRecorder(100),
		store: &memoryStore{contents: map[string][]byte{}, keys: map[string]blobs.Result{}},
	}
	kinds := runtime.NewScheme()
	w.must(errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)))
	w.Client = fake.NewClientBuilder().WithScheme(kinds).WithStatusSubresource(&v1alpha1.Function{}).
		WithIndex(&appsv1.Deployment{}, byEnvironment, poolEnvironment).
		WithIndex(&corev1.Event{}, "involvedObject.uid", func(o client.Object) []string { return []string{string(o.(*corev1.Event).InvolvedObject.UID)} }).
		WithIndex(&corev1.Event{}, "reason", func(o client.Object) []string { return []string{o.(*corev1.Event).Reason} }).
		WithInterceptorFuncs(interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.CreateOption) error {
			if _, ok := o.(*batchv1.Job); ok {
				w.started++
			}
			o.SetUID(uuid.NewUUID())
			o.SetGeneration(1)
			return c.Create(ctx, o, options...)
		}}).Build()
	w.pool = &appsv1.Deployment{ObjectMeta: named("python"), Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{api.LabelEnvironment: "python"},
			Annotations: map[string]string{api.AnnotationRuntime: api.RuntimePython},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "runtime", Image: "python:1"}}},
	}}}
	w.must(w.Create(t.Context(), w.pool))
	return w
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func key(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) add(name string, source v1alpha1.Source) {
	w.must(w.Create(w.Context(), &v1alpha1.Function{ObjectMeta: named(name), Spec: v1alpha1.FunctionSpec{Environment: "python", Source: source}}))
}

func (w *world) edit(name string, change func(*v1alpha1.FunctionSpec)) {
	var function v1alpha1.Function
	w.must(w.Get(w.Context(), key(name), &function))
	change(&function.Spec)
	function.Generation++
	w.must(w.Update(w.Context(), &function))
}

// expect reconciles a function twice, each time as a builder that has just
// started, and checks the reason it gives. An empty reason is for no status.
func (w *world) expect(name string, reason api.Reason) *v1alpha1.SourceStatus {
	w.Helper()
	var function v1alpha1.Function
	for range 2 {
		r := &Reconciler{Client: w.Client, Live: w.Client, Events: w.events, Store: w.store, Policies: w, Now: func() time.Time { return w.now }}
		r.initLimits()
		result, err := r.Reconcile(w.Context(), reconcile.Request{NamespacedName: key(name)})
		w.must(errors.Join(err, w.Get(w.Context(), key(name), &function)))
		w.wait = result.RequeueAfter
		if status := function.Status.Source; (status == nil) != (reason == "") || status != nil && (status.Reason != string(reason) || status.ObservedGeneration != function.Generation) {
			w.Fatalf("%s has the status %+v, want %s", name, status, reason)
		}
	}
	return function.Status.Source
}

// expectJobs checks how many Jobs were ever started, and how many are left.
func (w *world) expectJobs(started, left int) {
	w.Helper()
	var list batchv1.JobList
	w.must(w.List(w.Context(), &list))
	if w.started != started || len(list.Items) != left {
		w.Fatalf("%d Jobs were started and %d are left, want %d and %d", w.started, len(list.Items), started, left)
	}
}

func (w *world) expectWait(want time.Duration) {
	w.Helper()
	if w.wait != want {
		w.Fatalf("the next look is in %s, want %s", w.wait, want)
	}
	w.now = w.now.Add(want)
}

func (w *world) job(name string) *batchv1.Job {
	w.Helper()
	var job batchv1.Job
	w.must(w.Get(w.Context(), key(name), &job))
	return &job
}

func (w *world) task(container corev1.Container) (task prepare.Task) {
	w.Helper()
	w.must(json.Unmarshal([]byte(container.Env[len(container.Env)-1].Value), &task))
	return task
}

// finish ends a Job's last container, with an outcome and, unless that is nil, a stored result.
func (w *world) finish(name string, outcome prepare.Outcome, result []byte) {
	w.Helper()
	job := w.job(name)
	container := job.Spec.Template.Spec.Containers[0]
	if result != nil {
		w.store.keys[w.task(container).Store.Key] = w.store.add(result)
		outcome.Fetched = &v1alpha1.Blob{Digest: w.store.add(result).Digest}
	}
	message, err := json.Marshal(outcome)
	w.must(err)
	ended := &corev1.ContainerStateTerminated{Message: string(message)}
	if outcome.Failure != nil {
		ended.ExitCode = 1
	}
	pod := &corev1.Pod{ObjectMeta: named(string(job.UID))}
	pod.Labels = map[string]string{batchv1.ControllerUidLabel: string(job.UID)}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, State: corev1.ContainerState{Terminated: ended}}}
	w.must(w.Create(w.Context(), pod))
}

func (w *world) fail(job string, reason api.Reason) {
	w.Helper()
	w.finish(job, prepare.Outcome{Failure: prepare.Fail(reason, "it broke")}, nil)
}

func (w *world) expectText(text, part string) {
	w.Helper()
	if !strings.Contains(text, part) {
		w.Fatalf("%q lacks %q", text, part)
	}
}
