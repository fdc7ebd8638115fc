package references

import (
	"context"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/source/blobs"
)

const (
	// readsPerSecond bounds the reads of Functions that callers cause, who need no credentials for that.
	readsPerSecond = 20 // +limit=store-function-reads-per-second
	// maxDeclarations of one namespace are remembered. The rest must be read.
	maxDeclarations = 10_000 // +limit=store-namespace-functions
	rewatchDelay    = 5 * time.Second
)

// Upload returns a Function's upload if that has the digest, and otherwise nil. What Watch
// has seen costs no read, so a caller who asks for what nobody declares can delay
// another's upload only until the watch has caught up.
func (c *Cluster) Upload(ctx context.Context, namespace, name, digest string) (*v1alpha1.UploadSource, error) {
	if !c.Serves(namespace) {
		return nil, blobs.Refuse(http.StatusForbidden, "Simmer does not serve namespace %s; it must be in the chart value watchNamespaces", namespace)
	}
	matches := func(upload *v1alpha1.UploadSource) bool {
		return upload != nil && blobs.DigestPrefix+upload.SHA256 == digest
	}
	if upload := c.declared.get(namespace, name); matches(upload) {
		return upload, nil
	}
	if !c.reads.Allow() {
		return nil, blobs.Refuse(http.StatusTooManyRequests, "the store has not yet seen the Function's spec.source.upload; send it again")
	}
	var function v1alpha1.Function
	err := c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &function)
	if err != nil || !matches(function.Spec.Source.Upload) {
		return nil, client.IgnoreNotFound(err)
	}
	return function.Spec.Source.Upload, nil
}

// Watch follows what Functions declare, until ctx ends.
func (c *Cluster) Watch(ctx context.Context) {
	var watches sync.WaitGroup
	for _, namespace := range informer.OrAll(c.namespaces) {
		watches.Go(func() {
			wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
				if err := c.watch(ctx, namespace); err != nil && ctx.Err() == nil {
					log.FromContext(ctx).Error(err, "Could not watch Functions", "namespace", namespace)
				}
			}, rewatchDelay, 1, true)
		})
	}
	watches.Wait()
}

// watch lists in small pages, where an informer would hold all Functions' code at once.
func (c *Cluster) watch(ctx context.Context, namespace string) error {
	c.declared.forget(namespace)
	var from metav1.ListOptions
	err := eachPage(ctx, c, func(functions *v1alpha1.FunctionList) {
		from.ResourceVersion = functions.ResourceVersion
		for _, function := range functions.Items {
			c.declared.set(function.Namespace, function.Name, function.Spec.Source.Upload)
		}
	}, client.InNamespace(namespace))
	if err != nil {
		return err
	}
	events, err := c.client.Watch(ctx, &v1alpha1.FunctionList{}, &client.ListOptions{Namespace: namespace, Raw: &from})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		function, ok := event.Object.(*v1alpha1.Function)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		upload := function.Spec.Source.Upload
		if event.Type == watch.Deleted {
			upload = nil
		}
		c.declared.set(function.Namespace, function.Name, upload)
	}
	return nil
}

// declarations holds Functions' uploads, by namespace and name.
type declarations struct {
	mu      sync.Mutex
	uploads map[string]map[string]*v1alpha1.UploadSource
}

func (d *declarations) get(namespace, name string) *v1alpha1.UploadSource {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.uploads[namespace][name]
}

func (d *declarations) set(namespace, name string, upload *v1alpha1.UploadSource) {
	d.mu.Lock()
	defer d.mu.Unlock()
	uploads := d.uploads[namespace]
	delete(uploads, name)
	switch {
	case upload == nil && len(uploads) == 0:
		delete(d.uploads, namespace)
	case upload == nil, len(uploads) >= maxDeclarations:
	case uploads == nil:
		d.uploads[namespace] = map[string]*v1alpha1.UploadSource{name: upload}
	default:
		uploads[name] = upload
	}
}

// forget drops one namespace, or with an empty name all.
func (d *declarations) forget(namespace string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if namespace == "" {
		clear(d.uploads)
	}
	delete(d.uploads, namespace)
}
