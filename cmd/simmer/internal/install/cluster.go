package install

import (
	"context"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An Outcome is what became of one object.
type Outcome string

// The outcomes.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Deleted   Outcome = "deleted"
	Kept      Outcome = "kept"
)

// A Cluster is where Simmer is installed. Call Connect first.
type Cluster struct {
	Target
	Client client.Client
	// DryRun reports what would happen, and saves nothing.
	DryRun bool
	// Report hears of each object, and Warn of what the user might not expect.
	Report func(object string, outcome Outcome)
	Warn   func(...string)

	clientset kubernetes.Interface
	helm      *action.Configuration
}

// find returns nil if the cluster has no such object.
func (c *Cluster) find(ctx context.Context, r reference) (*object, error) {
	mapping, err := c.Client.RESTMapper().RESTMapping(schema.ParseGroupKind(r.Kind))
	live := &object{}
	if err == nil {
		live.SetGroupVersionKind(mapping.GroupVersionKind)
		err = c.Client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, live)
	}
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", r, err)
	}
	return live, nil
}

// findInstalled returns what exists of the installation, webhooks before workloads, and refuses another installation.
// The chart's default objects count too: there is no record after kubectl applied install.yaml, or once the namespace is deleted.
func (c *Cluster) findInstalled(ctx context.Context, last record) ([]*object, error) {
	defaults, err := c.render(nil)
	if err != nil {
		return nil, err
	}
	var installed []*object
	seen := sets.New[reference]()
	for _, r := range slices.Backward(slices.Concat(last.objects, referencesTo(defaults))) {
		if seen.Has(r) {
			continue
		}
		seen.Insert(r)
		live, err := c.find(ctx, r)
		if err != nil {
			return nil, err
		}
		if live == nil || !isSimmers(live) {
			continue
		}
		if err := c.checkSameInstallation(live, last); err != nil {
			return nil, err
		}
		installed = append(installed, live)
	}
	return installed, nil
}

func (c *Cluster) checkSameInstallation(live *object, last record) error {
	webhooks, _ := live.Object["webhooks"].([]any)
	for _, webhook := range webhooks {
		namespace, _, _ := unstructured.NestedString(webhook.(map[string]any), "clientConfig", "service", "namespace")
		if namespace != "" && namespace != c.Namespace {
			return fmt.Errorf("this cluster's Simmer is in namespace %s, and a cluster can have only one; pass --simmer-namespace %[1]s", namespace)
		}
	}
	// Simmer may be a subchart, or Flux may keep the release in another namespace.
	owner := live.GetAnnotations()[annotationReleaseName]
	if live.GetKind() == "Deployment" && owner != "" && (last.release == nil || last.release.Name != owner) {
		return fmt.Errorf("%s belongs to the Helm release %s, but namespace %s records no such release of Simmer's chart, so nothing was changed\nUse the tool that installed it",
			referenceTo(live), owner, c.Namespace)
	}
	return nil
}

// remove deletes the very object that was read, not a namesake made since. Helm may have deleted it already.
func (c *Cluster) remove(ctx context.Context, live *object) error {
	if !c.DryRun {
		err := c.Client.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
		// A conflict means that the name has passed to another object, or that a namespace is already being deleted.
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("delete %s: %w", referenceTo(live), err)
		}
	}
	c.Report(referenceTo(live).String(), Deleted)
	return nil
}
