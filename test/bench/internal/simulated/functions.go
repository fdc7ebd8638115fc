//go:build linux

package simulated

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
)

// Functions are the pool's functions. They are watched, with their pods, as one router would watch them.
type Functions struct {
	cluster *Cluster
	uids    []types.UID

	ready, serving, relabelled tally
}

// CreateFunctions creates functions that no pod has loaded.
func (c *Cluster) CreateFunctions(n int) *Functions {
	f := &Functions{cluster: c, uids: make([]types.UID, n)}
	c.each(n, creators, func(ctx context.Context, i int) error {
		function := &v1alpha1.Function{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("hello-%d", i)},
			Spec: v1alpha1.FunctionSpec{
				Environment: environment,
				Lazy:        true,
				Source:      v1alpha1.Source{Files: map[string]string{"hello.py": "def main():\n    return 'Hello, world!'\n"}},
				// No instance is reaped while the benchmark runs.
				Scaling: v1alpha1.Scaling{IdleTimeout: &metav1.Duration{Duration: 2 * patience}},
			},
		}
		err := c.client.Create(ctx, function)
		f.uids[i] = function.UID
		return err
	})
	f.watch()
	return f
}

func (f *Functions) watch() {
	c, ctx := f.cluster, f.cluster.t.Context()
	watches, err := cache.New(c.config, cache.Options{
		Scheme: c.client.Scheme(), DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{&corev1.Pod{}: {Label: informer.Having(api.LabelFunction)}},
	})
	c.must(err)
	// It fails only if it is started twice.
	go func() { _ = watches.Start(ctx) }()
	c.must(informer.Follow(ctx, watches, &v1alpha1.Function{}, func(function *v1alpha1.Function) {
		f.ready.set(function, meta.IsStatusConditionTrue(function.Status.Conditions, v1alpha1.ConditionReady))
		f.serving.set(function, function.Status.Instances == 1)
	}, func(*v1alpha1.Function) {}))
	c.must(informer.Follow(ctx, watches, &corev1.Pod{},
		func(pod *corev1.Pod) { f.relabelled.set(pod, pod.DeletionTimestamp == nil) },
		func(pod *corev1.Pod) { f.relabelled.set(pod, false) }))
}

// AwaitReady waits until poolctl has stored each function's revision and status.
func (f *Functions) AwaitReady() {
	f.cluster.awaitCount("the functions are Ready", len(f.uids), f.ready.count)
}

// AwaitRecorded waits until the API server shows one instance, and one relabelled pod, for each function.
func (f *Functions) AwaitRecorded() {
	f.cluster.awaitCount("the claimed pods are relabelled", len(f.uids), f.relabelled.count)
	f.cluster.awaitCount("each function's status has its instance", len(f.uids), f.serving.count)
}

// A tally counts the objects of which something is true.
type tally struct {
	mu      sync.Mutex
	counted map[types.UID]bool
}

func (t *tally) set(object client.Object, holds bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counted == nil {
		t.counted = map[types.UID]bool{}
	}
	if holds {
		t.counted[object.GetUID()] = true
	} else {
		delete(t.counted, object.GetUID())
	}
}

func (t *tally) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.counted)
}
