// Package references reads from the cluster which blobs Functions name.
package references

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
)

// pageSize is small because each object may hold a MiB of code.
const pageSize = 20

// A Cluster is the API server.
type Cluster struct {
	client client.WithWatch
	// namespaces are the only ones that may be read, if there are any.
	namespaces []string
	// page is held while one is in memory. Waiters are served in order, so the lists of namespaces take turns.
	page *semaphore.Weighted

	declared declarations
	reads    *rate.Limiter
}

// NewCluster returns a Cluster that serves the given namespaces, or with none, all.
func NewCluster(c client.WithWatch, namespaces ...string) *Cluster {
	return &Cluster{
		client: c, namespaces: namespaces, page: semaphore.NewWeighted(1),
		declared: declarations{uploads: map[string]map[string]*v1alpha1.UploadSource{}},
		reads:    rate.NewLimiter(readsPerSecond, readsPerSecond),
	}
}

// Serves reports whether a namespace may be read.
func (c *Cluster) Serves(namespace string) bool {
	return len(c.namespaces) == 0 || slices.Contains(c.namespaces, namespace)
}

// Named visits each digest that a Function or revision in the namespace names. It
// uses no cache, since a stale view must never decide what is deleted.
func (c *Cluster) Named(ctx context.Context, namespace string, visit func(digest string)) error {
	note := func(upload *v1alpha1.UploadSource, status *v1alpha1.SourceStatus) {
		if upload != nil {
			visit(blobs.DigestPrefix + upload.SHA256)
		}
		if status == nil {
			return
		}
		for _, blob := range []*v1alpha1.Blob{status.Fetched, status.Artifact} {
			if blob != nil {
				visit(blob.Digest)
			}
		}
	}
	err := eachPage(ctx, c, func(functions *v1alpha1.FunctionList) {
		for _, function := range functions.Items {
			note(function.Spec.Source.Upload, function.Status.Source)
		}
	}, client.InNamespace(namespace))
	if err != nil {
		return fmt.Errorf("list Functions: %w", err)
	}
	err = eachPage(ctx, c, func(revisions *appsv1.ControllerRevisionList) {
		for _, revision := range revisions.Items {
			// No schema bounds a revision's data, so no more of it is decoded than this.
			var spec struct {
				Source struct{ Upload *v1alpha1.UploadSource }
			}
			var status v1alpha1.SourceStatus
			// Nothing can run a part that cannot be read, and it must not stop all collection.
			_ = json.Unmarshal(revision.Data.Raw, &spec)
			_ = json.Unmarshal([]byte(revision.Annotations[api.AnnotationSource]), &status)
			note(spec.Source.Upload, &status)
		}
	}, client.InNamespace(namespace), client.HasLabels{api.LabelFunction})
	if err != nil {
		return fmt.Errorf("list revisions: %w", err)
	}
	return nil
}

func eachPage[T any, L interface {
	*T
	client.ObjectList
}](ctx context.Context, c *Cluster, visit func(L), options ...client.ListOption) error {
	read := func(token string) (next string, err error) {
		if err := c.page.Acquire(ctx, 1); err != nil {
			return "", err
		}
		defer c.page.Release(1)
		page := L(new(T))
		if err := c.client.List(ctx, page, append(options, client.Limit(pageSize), client.Continue(token))...); err != nil {
			return "", err
		}
		visit(page)
		return page.GetContinue(), nil
	}
	token, err := read("")
	for err == nil && token != "" {
		token, err = read(token)
	}
	return err
}
