// Package policywatch follows Policies and Namespaces, so that a component can
// ask for a namespace's rules. The ClusterRole simmer-policy-reader allows that.
package policywatch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/kube/kinds"
	"simmer.dev/simmer/internal/policy"
	"simmer.dev/simmer/internal/x/wakeup"
)

// A Watcher is safe for concurrent use. While the API server is away, it answers
// from what it last saw.
type Watcher struct {
	live client.Reader

	mu          sync.RWMutex
	policies    map[string]*v1alpha1.Policy
	namespaces  map[string]map[string]string // their labels
	subscribers []wakeup.Signal
}

// Start returns a Watcher once it knows all that exists now, and keeps it
// current until ctx ends.
func Start(ctx context.Context, cluster *rest.Config) (*Watcher, error) {
	live, err := client.New(cluster, client.Options{Scheme: kinds.Scheme()})
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	informers, err := cache.New(cluster, cache.Options{Scheme: kinds.Scheme(), Mapper: live.RESTMapper(), DefaultTransform: trim})
	if err != nil {
		return nil, fmt.Errorf("create cache: %w", err)
	}
	// Start fails only if it is called twice.
	go func() { _ = informers.Start(ctx) }()

	w := newWatcher(live)
	if err := informer.Follow(ctx, informers, newNamespace(), w.setNamespace, w.removeNamespace); err != nil {
		return nil, err
	}
	if err := informer.Follow(ctx, informers, &v1alpha1.Policy{}, w.setPolicy, w.removePolicy); err != nil {
		return nil, err
	}
	return w, nil
}

func newWatcher(live client.Reader) *Watcher {
	return &Watcher{live: live, policies: map[string]*v1alpha1.Policy{}, namespaces: map[string]map[string]string{}}
}

func newNamespace() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}}
}

func trim(object any) (any, error) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
		meta.SetAnnotations(nil)
	}
	if p, ok := object.(*v1alpha1.Policy); ok {
		p.Status = v1alpha1.PolicyStatus{}
	}
	return object, nil
}

// Rules returns a namespace's rules. It calls the API server only if there are
// Policies and the namespace is too new to have been seen.
func (w *Watcher) Rules(ctx context.Context, namespace string) (policy.Rules, error) {
	policies, labels, known := w.view(namespace)
	if !known && len(policies) > 0 {
		object := newNamespace()
		if err := w.live.Get(ctx, client.ObjectKey{Name: namespace}, object); client.IgnoreNotFound(err) != nil {
			return policy.Rules{}, fmt.Errorf("get the labels of namespace %s: %w", namespace, err)
		}
		labels = object.Labels
	}
	return policy.For(policies, namespace, labels), nil
}

// Reach says whether a component may dial HOST:PORT for a namespace. It never
// waits: for a namespace that is too new to have been seen, the answer is Denied
// if any Policy has a list of connections, and a change follows.
func (w *Watcher) Reach(namespace, host string) policy.Reach {
	policies, labels, known := w.view(namespace)
	if !known && slices.ContainsFunc(policies, func(p *v1alpha1.Policy) bool {
		return p.Spec.Connections.Hosts != nil && p.Spec.Mode == v1alpha1.PolicyEnforce
	}) {
		return policy.Denied
	}
	return policy.For(policies, namespace, labels).Reach(host)
}

// Snapshot returns every Policy, which must not be modified, and every namespace's labels.
func (w *Watcher) Snapshot() ([]*v1alpha1.Policy, map[string]map[string]string) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return slices.Collect(maps.Values(w.policies)), maps.Clone(w.namespaces)
}

// Subscribe returns a new channel, which receives after any namespace's rules
// may have changed. Changes that come faster than they are read count as one.
func (w *Watcher) Subscribe() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	changes := wakeup.New()
	w.subscribers = append(w.subscribers, changes)
	return changes
}

func (w *Watcher) view(namespace string) (policies []*v1alpha1.Policy, labels map[string]string, known bool) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	labels, known = w.namespaces[namespace]
	return slices.Collect(maps.Values(w.policies)), labels, known
}

func (w *Watcher) setPolicy(p *v1alpha1.Policy) {
	w.change(func() bool {
		before := w.policies[p.Name]
		w.policies[p.Name] = p
		return before == nil || before.Generation != p.Generation
	})
}

func (w *Watcher) removePolicy(p *v1alpha1.Policy) {
	w.change(func() bool {
		delete(w.policies, p.Name)
		return true
	})
}

func (w *Watcher) setNamespace(namespace *metav1.PartialObjectMetadata) {
	w.change(func() bool {
		before, known := w.namespaces[namespace.Name]
		w.namespaces[namespace.Name] = namespace.Labels
		return len(w.policies) > 0 && (!known || !maps.Equal(before, namespace.Labels))
	})
}

func (w *Watcher) removeNamespace(namespace *metav1.PartialObjectMetadata) {
	w.change(func() bool {
		delete(w.namespaces, namespace.Name)
		return len(w.policies) > 0
	})
}

// change runs edit under the lock, and tells subscribers if it reports that it matters.
func (w *Watcher) change(edit func() (matters bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !edit() {
		return
	}
	for _, changes := range w.subscribers {
		changes.Send()
	}
}
