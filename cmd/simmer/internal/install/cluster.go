package install

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// manager is the field manager, and the managed-by label of a namespace that an install made.
	manager    = "simmer-install"
	fieldOwner = client.FieldOwner(manager)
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

// A Cluster is where Simmer is installed.
type Cluster struct {
	Target
	Client    client.Client
	Clientset kubernetes.Interface
	// DryRun reports what would happen, and saves nothing.
	DryRun bool
	// Report hears of each object, and Warn of what the user might not expect.
	Report func(object string, outcome Outcome)
	Warn   func(...string)
}

// find returns nil if the cluster has no such object.
func (c *Cluster) find(ctx context.Context, r reference) (*object, error) {
	mapping, err := c.Client.RESTMapper().RESTMapping(r.groupKind())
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

// findAll returns those of references that exist, and refuses if they are another installation's.
func (c *Cluster) findAll(ctx context.Context, references []reference) (map[reference]*object, error) {
	found := map[reference]*object{}
	for _, r := range references {
		live, err := c.find(ctx, r)
		if err != nil {
			return nil, err
		}
		if live == nil {
			continue
		}
		if err := c.checkSameInstallation(live); err != nil {
			return nil, err
		}
		found[r] = live
	}
	return found, nil
}

func (c *Cluster) checkSameInstallation(live *object) error {
	annotations := live.GetAnnotations()
	// What an uninstalled release has left, or is still deleting, keeps Helm's marks.
	if release := annotations["meta.helm.sh/release-name"]; release != "" && !holdsData(live) && live.GetDeletionTimestamp() == nil {
		return fmt.Errorf("%s belongs to the Helm release %s, so nothing was changed\nUse Helm, or first run 'helm uninstall %[2]s --namespace %s', which keeps your functions and their code",
			referenceTo(live), release, annotations["meta.helm.sh/release-namespace"])
	}
	if stageOf(live.GetKind()) != stageWebhooks {
		return nil
	}
	webhooks, _ := live.Object["webhooks"].([]any)
	for _, webhook := range webhooks {
		if namespace, _, _ := unstructured.NestedString(webhook.(map[string]any), "clientConfig", "service", "namespace"); namespace != "" && namespace != c.Namespace {
			return fmt.Errorf("this cluster's Simmer is in namespace %s, and a cluster can have only one; pass --simmer-namespace %[1]s", namespace)
		}
	}
	return nil
}

// remove deletes the very object that was read, not a namesake made since.
func (c *Cluster) remove(ctx context.Context, live *object) error {
	if !c.DryRun {
		err := c.Client.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete %s: %w", referenceTo(live), err)
		}
	}
	c.Report(referenceTo(live).String(), Deleted)
	return nil
}
