package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// installer is the managed-by label of a namespace that an install made.
const installer = "simmer-install"

// Options say how an install treats the one before it.
type Options struct {
	ResetValues    bool
	AllowDowngrade bool
}

// A change is what an install will do to one object.
type change struct {
	desired *object
	// live is nil if the object is yet to be created.
	live    *object
	outcome Outcome
}

// Install makes the cluster match the chart, with the given values laid over those of the last
// install, and returns the objects. The server checks every one before any is saved.
func (c *Cluster) Install(ctx context.Context, given Values, options Options) ([]*unstructured.Unstructured, error) {
	last, err := c.readRecord(ctx)
	if err != nil {
		return nil, err
	}
	// Whoever has another installation should hear of that before all else.
	installed, err := c.findInstalled(ctx, last)
	if err != nil {
		return nil, err
	}
	if isDowngrade(last.version, c.Version) && !options.AllowDowngrade {
		return nil, fmt.Errorf("the last install was of Simmer %s; this program installs %s, which would drop the fields that it does not know from your resources\nUse a newer one, or pass --allow-downgrade", last.version, c.Version)
	}
	var remembered map[string]any
	if !options.ResetValues {
		remembered = c.reusableValues(last)
	}
	values, err := given.over(remembered)
	if err != nil {
		return nil, err
	}
	objects, err := c.render(values)
	if err != nil && c.accepts(given) {
		return nil, fmt.Errorf("%w\nThe values of the last install have a part in that. Change them, or give all your values again, with --reset-values", err)
	} else if err != nil {
		return nil, err
	}
	changes, err := c.plan(ctx, last.releaseName(), objects)
	if err != nil {
		return nil, fmt.Errorf("%w\nNothing was changed", err)
	}
	dropped := sets.New(last.objects...).Delete(referencesTo(objects)...)
	obsolete := slices.DeleteFunc(installed, func(live *object) bool {
		return !dropped.Has(referenceTo(live)) || live.GetDeletionTimestamp() != nil
	})

	if err := c.apply(ctx, last, values, changes, obsolete); apierrors.IsInvalid(err) {
		// A dry run allocates nothing, and so does not try a node port.
		return nil, fmt.Errorf("%w\nThe install is not finished. Run the command again with that value corrected", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w\nRun the command again to finish", err)
	}
	return objects, nil
}

// accepts reports whether the chart takes the given values without those of the last install.
func (c *Cluster) accepts(given Values) bool {
	values, err := given.over(map[string]any{"image": map[string]any{"registry": "registry.example"}})
	if err == nil {
		_, err = c.render(values)
	}
	return err == nil
}

func isDowngrade(from, to string) bool {
	installed, installedErr := version.ParseSemantic(from)
	own, ownErr := version.ParseSemantic(to)
	return errors.Join(installedErr, ownErr) == nil && own.LessThan(installed)
}

// reusableValues returns a copy of the last install's values that suit this one.
func (c *Cluster) reusableValues(last record) map[string]any {
	values := runtime.DeepCopyJSON(last.values)
	if last.version == c.Version {
		return values
	}
	// Another version's programs may not know this chart's flags.
	for _, image := range []string{"server", "fetcher"} {
		if _, found, _ := unstructured.NestedFieldNoCopy(values, "image", image); found {
			unstructured.RemoveNestedField(values, "image", image)
			c.Warn(fmt.Sprintf("the images' tags and digests were chosen for Simmer %s, and are not reused for %s", last.version, c.Version))
		}
	}
	return values
}

// plan has the server check each object, which Helm's own dry run does not.
// Simmer's namespace comes first if there is none. One that the user made stays as it is, and stays theirs.
func (c *Cluster) plan(ctx context.Context, releaseName string, objects []*object) ([]change, error) {
	// These are the marks that Helm will add.
	for _, obj := range objects {
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{labelManagedBy: "Helm"}))
		obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{annotationReleaseName: releaseName, annotationReleaseNamespace: c.Namespace}))
	}
	namespace := c.namespaceFor(objects)
	namespace.SetLabels(labels.Merge(namespace.GetLabels(), labels.Set{labelManagedBy: installer}))

	var changes []change
	newNamespaces := sets.New[string]()
	for _, obj := range slices.Concat([]*object{namespace}, objects) {
		live, err := c.find(ctx, referenceTo(obj))
		switch {
		case err != nil:
			return nil, err
		case live == nil:
			if obj.GetKind() == "Namespace" {
				newNamespaces.Insert(obj.GetName())
			}
		case live.GetDeletionTimestamp() != nil:
			return nil, fmt.Errorf("%s is still being deleted; try again when it is gone", referenceTo(live))
		case obj == namespace:
			if err := checkPodSecurity(live, objects); err != nil {
				return nil, err
			}
			continue
		case !isSimmers(live):
			// An uninstall would delete it, and krm.podNamespace can name any namespace.
			return nil, fmt.Errorf("%s exists and is not Simmer's", referenceTo(live))
		}
		outcome, err := c.dryRun(ctx, obj, live)
		// The server cannot judge what goes in a namespace that is yet to be made.
		if apierrors.IsNotFound(err) && newNamespaces.Has(obj.GetNamespace()) {
			outcome = Created
		} else if err != nil {
			return nil, err
		}
		changes = append(changes, change{obj, live, outcome})
	}
	return changes, nil
}

func (c *Cluster) dryRun(ctx context.Context, desired, live *object) (Outcome, error) {
	result := desired.DeepCopy()
	err := c.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(result), client.DryRunAll, client.FieldOwner(managerOf(live)), client.ForceOwnership)
	switch {
	case meta.IsNoMatchError(err):
		return "", fmt.Errorf("the values ask for a %s, but the cluster has no such kind in %s", desired.GetKind(), desired.GetAPIVersion())
	case err != nil:
		return "", fmt.Errorf("apply %s: %w", referenceTo(desired), err)
	case live == nil:
		return Created, nil
	case equality.Semantic.DeepEqual(intent(live), intent(result)):
		return Unchanged, nil
	}
	return Updated, nil
}

// intent returns obj without what the server and the controllers keep in it.
func intent(obj *object) map[string]any {
	obj = obj.DeepCopy()
	obj.SetManagedFields(nil)
	obj.SetResourceVersion("")
	obj.SetGeneration(0)
	delete(obj.Object, "status")
	return obj.Object
}

func (c *Cluster) apply(ctx context.Context, last record, values map[string]any, changes []change, obsolete []*object) error {
	if !c.DryRun {
		if err := c.prepare(ctx, changes); err != nil {
			return err
		}
		if err := c.applyRelease(ctx, last, values); err != nil {
			return err
		}
	}
	for _, each := range changes {
		c.Report(referenceTo(each.desired).String(), each.outcome)
	}
	// Helm prunes only what the deployed revision had, and not what a failed or a legacy install made.
	for _, live := range obsolete {
		if holdsData(live) {
			c.Report(referenceTo(live).String(), Kept)
		} else if err := c.remove(ctx, live); err != nil {
			return err
		}
	}
	if c.DryRun {
		return nil
	}
	return c.deleteLegacyRecord(ctx)
}

// prepare does what must come before Helm.
func (c *Cluster) prepare(ctx context.Context, changes []change) error {
	for _, each := range changes {
		var err error
		if referenceTo(each.desired) == (reference{Kind: "Namespace", Name: c.Namespace}) {
			err = c.Client.Create(ctx, each.desired)
		} else {
			err = c.transferLegacyFields(ctx, each.live)
		}
		if err != nil {
			return fmt.Errorf("prepare %s: %w", referenceTo(each.desired), err)
		}
	}
	return nil
}
