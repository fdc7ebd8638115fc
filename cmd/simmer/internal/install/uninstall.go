package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/kube/leftovers"
)

// A Removal is what an uninstall has deleted, some of which may take a while to go.
type Removal struct {
	cluster *Cluster
	objects []*object
}

// Uninstall deletes Simmer and the pods that it has claimed. With deleteData it also deletes the definitions,
// Functions' histories, the store's volume, the certificates and a namespace that an install made. It goes on after a refusal.
func (c *Cluster) Uninstall(ctx context.Context, deleteData bool) (*Removal, error) {
	last, err := c.readRecord(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := c.survey(ctx, last)
	if err != nil {
		return nil, err
	}
	removal := &Removal{cluster: c}
	var errs []error
	remove := func(objects []*object) {
		for _, live := range objects {
			errs = append(errs, c.remove(ctx, live))
			removal.objects = append(removal.objects, live)
		}
	}
	// The webhooks lead: once their pods are gone, they would refuse every pool's pod.
	running, rest := partition(objects, func(obj *object) bool { return stageOf(obj.GetKind()) >= stageWorkloads })
	data, rest := partition(rest, holdsData)
	remove(running)
	errs = append(errs, c.deleteClaimedPods(ctx, removal))
	remove(rest)

	if deleteData {
		remove(data)
		errs = append(errs, c.deleteHistory(ctx))
	} else {
		for _, live := range data {
			c.Report(referenceTo(live).String(), Kept)
		}
	}
	// The record is what lets another try find the rest.
	if err := cmp.Or(ctx.Err(), errors.Join(errs...)); err != nil {
		return nil, fmt.Errorf("%w\nRun the command again to finish", err)
	}
	if deleteData {
		state, err := c.findState(ctx)
		remove(state)
		return removal, errors.Join(append(errs, err)...)
	}
	if last.version == "" {
		return removal, nil
	}
	// The values stay with the volume, whose class and size the next install must repeat.
	return removal, c.save(ctx, record{version: last.version, values: last.values}, referencesTo(data))
}

// survey returns what exists of the installation, in the order in which to delete it. The chart's default objects
// count too, since there is no record after kubectl applied install.yaml, or once the namespace has been deleted.
func (c *Cluster) survey(ctx context.Context, last record) ([]*object, error) {
	defaults, err := c.render(Values{})
	if err != nil {
		return nil, err
	}
	references := slices.Concat(last.objects, without(referencesTo(defaults), last.objects))
	live, err := c.findAll(ctx, references)
	return inOrderOfDeletion(live, references), err
}

// inOrderOfDeletion leaves out a namesake that is not Simmer's.
func inOrderOfDeletion(live map[reference]*object, references []reference) []*object {
	var objects []*object
	for _, r := range references {
		if obj := live[r]; obj != nil && isSimmers(obj) {
			objects = append(objects, obj)
		}
	}
	slices.SortStableFunc(objects, func(a, b *object) int { return cmp.Compare(stageOf(b.GetKind()), stageOf(a.GetKind())) })
	return objects
}

func partition(objects []*object, matches func(*object) bool) (matching, others []*object) {
	for _, obj := range objects {
		if matches(obj) {
			matching = append(matching, obj)
		} else {
			others = append(others, obj)
		}
	}
	return matching, others
}

// deleteClaimedPods does the work of the chart's hook, and notes every pod that is to go.
func (c *Cluster) deleteClaimedPods(ctx context.Context, removal *Removal) error {
	own, err := c.list(ctx, "Pod", client.InNamespace(c.Namespace), client.MatchingLabels{labelName: "simmer"})
	if err != nil {
		return err
	}
	claimed, err := c.list(ctx, "Pod", client.HasLabels{api.LabelEnvironment, api.LabelFunction})
	if err != nil {
		return err
	}
	if !c.DryRun {
		if err := leftovers.Delete(ctx, c.Clientset, c.Namespace, nil); err != nil {
			return err
		}
	}
	for _, pod := range claimed {
		c.Report(referenceTo(pod).String(), Deleted)
	}
	// A claimed pod may drain for as long as its function's timeout, and is in nobody's way.
	removal.objects = append(removal.objects, own...)
	return nil
}

// deleteHistory deletes every Function's revisions. That is poolctl's work, but poolctl has gone first.
func (c *Cluster) deleteHistory(ctx context.Context) error {
	var revisions metav1.PartialObjectMetadataList
	revisions.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("ControllerRevisionList"))
	ofFunctions := client.HasLabels{api.LabelFunction}
	if err := c.Client.List(ctx, &revisions, ofFunctions); err != nil {
		return fmt.Errorf("list revisions: %w", err)
	}
	namespaces := sets.New[string]()
	for _, revision := range revisions.Items {
		namespaces.Insert(revision.Namespace)
	}
	for _, namespace := range sets.List(namespaces) {
		if !c.DryRun {
			if err := c.Client.DeleteAllOf(ctx, &appsv1.ControllerRevision{}, client.InNamespace(namespace), ofFunctions); err != nil {
				return fmt.Errorf("delete the revisions in namespace %s: %w", namespace, err)
			}
		}
		c.Report("the revisions of functions in "+namespace, Deleted)
	}
	return nil
}

// findState returns the namespace if an install made it, and otherwise what Simmer has written there.
func (c *Cluster) findState(ctx context.Context) ([]*object, error) {
	namespace, err := c.find(ctx, reference{Kind: "Namespace", Name: c.Namespace})
	if namespace == nil {
		return nil, err
	}
	if namespace.GetLabels()[labelManagedBy] == manager {
		return []*object{namespace}, nil
	}
	c.Report(referenceTo(namespace).String(), Kept)
	own := []client.ListOption{client.InNamespace(c.Namespace), client.MatchingLabels{labelName: "simmer"}}
	secrets, secretsErr := c.list(ctx, "Secret", own...)
	configMaps, configMapsErr := c.list(ctx, "ConfigMap", own...)
	return slices.Concat(secrets, configMaps), errors.Join(secretsErr, configMapsErr)
}

// list takes a kind of the core group.
func (c *Cluster) list(ctx context.Context, kind string, options ...client.ListOption) ([]*object, error) {
	var list unstructured.UnstructuredList
	list.SetAPIVersion("v1")
	list.SetKind(kind + "List")
	if err := c.Client.List(ctx, &list, options...); err != nil {
		return nil, fmt.Errorf("list %ss: %w", kind, err)
	}
	objects := make([]*object, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

// Empty reports whether there was nothing to delete.
func (r *Removal) Empty() bool { return len(r.objects) == 0 }

// Pending names something that has not gone yet, or returns "".
func (r *Removal) Pending(ctx context.Context) (string, error) {
	for ; len(r.objects) > 0; r.objects = r.objects[1:] {
		live, err := r.cluster.find(ctx, referenceTo(r.objects[0]))
		if err != nil {
			return "", err
		}
		if live == nil || live.GetUID() != r.objects[0].GetUID() {
			continue
		}
		if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
			return fmt.Sprintf("%s is held by %s", referenceTo(live), strings.Join(finalizers, ", ")), nil
		}
		return referenceTo(live).String() + " is still there", nil
	}
	return "", nil
}
