// Package harness drives the dev cluster from end-to-end tests and benchmarks.
//
// Tests run on the cluster's first node, so they can dial any pod and signal any process. One that
// disturbs Simmer itself must not call t.Parallel; Go then runs nothing else beside it.
//
// Methods of Harness end the test on failure, so they belong on the test's goroutine.
// Those that return an error may be called from any.
package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/backoff"
)

// Patience is how long Eventually waits. It is generous because only a failing test uses it up.
const Patience = 90 * time.Second

// A Harness gives one test a namespace of its own.
type Harness struct {
	// Client reads from the API server, not from a cache.
	Client    client.WithWatch
	Namespace string

	t       testing.TB
	started time.Time
	// described is set once a failure has been described.
	described bool
	service   Endpoint // remembered, so that calls work while the API server is paused
}

var connect = sync.OnceValues(func() (client.WithWatch, error) {
	// Anywhere else, a pod's address would be some other machine's, and the kubeconfig some other cluster's.
	if os.Getenv("SIMMER_ON_NODE") == "" {
		return nil, errors.New("these tests run on the dev cluster's node; start them with make e2e")
	}
	log.SetLogger(logr.Discard())
	cfg, err := config.GetConfig()
	if err != nil {
		return nil, err
	}
	types := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(types), v1alpha1.AddToScheme(types)); err != nil {
		return nil, err
	}
	return client.NewWithWatch(cfg, client.Options{Scheme: types})
})

// New creates a namespace that enforces Pod Security "restricted", unless changes say otherwise.
// When the test ends the namespace is deleted, and first described if the test failed.
func New(t testing.TB, changes ...func(*corev1.Namespace)) *Harness {
	t.Helper()
	c, err := connect()
	if err != nil {
		t.Fatalf("connect to the cluster: %v", err)
	}
	h := &Harness{Client: c, t: t, started: time.Now()}
	namespace := apply(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: namePrefix(t),
		Labels:       map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, changes)
	h.Create(namespace)
	h.Namespace = namespace.Name
	t.Cleanup(func() {
		h.describeFailure()
		if err := c.Delete(context.WithoutCancel(t.Context()), namespace); client.IgnoreNotFound(err) != nil {
			t.Errorf("delete namespace: %v", err)
		}
	})
	h.Eventually("the namespace admits pods", func() error {
		return c.Get(h.Context(), client.ObjectKey{Namespace: h.Namespace, Name: "default"}, &corev1.ServiceAccount{})
	})
	return h
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func namePrefix(t testing.TB) string {
	name := notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(strings.TrimPrefix(t.Name(), "Test"), "Benchmark")), "-")
	return fmt.Sprintf("e2e-%.30s-", name)
}

// For returns a Harness in the same namespace that reports to a subtest.
func (h *Harness) For(t testing.TB) *Harness {
	sub := *h
	sub.t = t
	return &sub
}

// Context outlives the test's own, so that the harness also works in cleanups.
func (h *Harness) Context() context.Context { return context.WithoutCancel(h.t.Context()) }

// Must ends the test if err is not nil.
func (h *Harness) Must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// Eventually repeats check until it returns nil, for at most Patience.
func (h *Harness) Eventually(what string, check func() error) {
	h.t.Helper()
	h.Within(Patience, what, check)
}

// Within is Eventually for a promise with a deadline.
func (h *Harness) Within(limit time.Duration, what string, check func() error) {
	h.t.Helper()
	deadline := time.Now().Add(limit)
	pauses := backoff.Exponential{Initial: 20 * time.Millisecond, Max: 250 * time.Millisecond}
	for failures := 1; ; failures++ {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			h.t.Fatalf("waited %s until %s: %v", limit, what, err)
		}
		time.Sleep(pauses.Delay(failures))
	}
}

// Create creates an object, in the test's namespace unless it names another.
// A cluster-scoped one, such as an admission policy, is for the caller to delete.
func (h *Harness) Create(object client.Object) {
	h.t.Helper()
	if object.GetNamespace() == "" {
		object.SetNamespace(h.Namespace) // Ignored for kinds without one.
	}
	h.Must(h.Client.Create(h.Context(), object))
}

// Refresh replaces an object with what the API server has.
func (h *Harness) Refresh(object client.Object) error {
	return h.Client.Get(h.Context(), client.ObjectKeyFromObject(object), object)
}

// Update refreshes an object, calls change to edit it, and writes it, starting again on a conflict.
func (h *Harness) Update(object client.Object, change func()) {
	h.t.Helper()
	h.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := h.Refresh(object); err != nil {
			return err
		}
		change()
		return h.Client.Update(h.Context(), object)
	}))
}

// Delete deletes an object without waiting for it to go.
func (h *Harness) Delete(object client.Object, options ...client.DeleteOption) {
	h.t.Helper()
	h.Must(h.Client.Delete(h.Context(), object, options...))
}

func apply[T any](object *T, changes []func(*T)) *T {
	for _, change := range changes {
		change(object)
	}
	return object
}
