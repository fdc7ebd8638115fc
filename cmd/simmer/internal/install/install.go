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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Options say how an install treats the one before it.
type Options struct {
	ResetValues    bool
	AllowDowngrade bool
}

// A plan is what an install will do.
type plan struct {
	// objects are applied in order, and then those of dropped that are live are deleted.
	objects []*object
	dropped []reference
	live    map[reference]*object
	// record does not list what is dropped.
	record record
}

// Install makes the cluster match the chart, with the given values laid over those of the last
// install, and returns the objects. The server checks every one before any is saved.
func (c *Cluster) Install(ctx context.Context, given Values, options Options) ([]*unstructured.Unstructured, error) {
	p, err := c.plan(ctx, given, options)
	if err != nil {
		return nil, err
	}
	outcomes, err := c.rehearse(ctx, p)
	if err != nil {
		return nil, fmt.Errorf("%w\nNothing was changed", err)
	}
	if err := c.carryOut(ctx, p, outcomes); apierrors.IsInvalid(err) {
		// A dry run allocates nothing, and so does not try a node port.
		return nil, fmt.Errorf("%w\nThe install is not finished. Run the command again with that value corrected", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w\nRun the command again to finish", err)
	}
	return p.objects, nil
}

func (c *Cluster) plan(ctx context.Context, values Values, options Options) (*plan, error) {
	last, err := c.readRecord(ctx)
	if err != nil {
		return nil, err
	}
	// Whoever has another installation should hear of that before all else.
	if _, err := c.survey(ctx, last); err != nil {
		return nil, err
	}
	installed, installedErr := version.ParseSemantic(last.version)
	own, ownErr := version.ParseSemantic(c.Version)
	if errors.Join(installedErr, ownErr) == nil && own.LessThan(installed) && !options.AllowDowngrade {
		return nil, fmt.Errorf("the last install, which ConfigMap %s records, was of Simmer %s; this program installs %s, which would drop the fields that it does not know from your resources\nUse a newer one, or pass --allow-downgrade", recordName, installed, own)
	}
	if !options.ResetValues {
		values.remembered = c.reusable(last)
	}
	p := &plan{record: record{version: c.Version}}
	p.objects, err = c.renderForInstall(values)
	if err != nil {
		return nil, err
	}
	p.record.values, err = values.merged()
	if err != nil {
		return nil, err
	}
	p.record.objects = referencesTo(p.objects)
	p.dropped = without(last.objects, p.record.objects)
	p.live, err = c.findAll(ctx, slices.Concat(p.record.objects, p.dropped))
	if err != nil {
		return nil, err
	}
	for _, r := range p.record.objects {
		// An uninstall would delete it, and krm.podNamespace can name any namespace.
		if live := p.live[r]; live != nil && !isSimmers(live) {
			return nil, fmt.Errorf("%s exists and is not Simmer's, so nothing was changed", r)
		}
	}
	return p, c.planNamespace(ctx, p)
}

// reusable returns the values of the last install that suit this one.
func (c *Cluster) reusable(last record) map[string]any {
	if last.version == c.Version || last.values == nil {
		return last.values
	}
	// Another version's programs may not know this chart's flags.
	values := runtime.DeepCopyJSON(last.values)
	for _, image := range []string{"server", "fetcher"} {
		if _, found, _ := unstructured.NestedFieldNoCopy(values, "image", image); found {
			unstructured.RemoveNestedField(values, "image", image)
			c.Warn(fmt.Sprintf("the images' tags and digests were chosen for Simmer %s, and are not reused for %s", last.version, c.Version))
		}
	}
	return values
}

// planNamespace adds Simmer's namespace if there is none. One that the user made stays as it is, and stays theirs.
func (c *Cluster) planNamespace(ctx context.Context, p *plan) error {
	namespace, err := c.namespace()
	if err != nil {
		return err
	}
	live, err := c.find(ctx, referenceTo(namespace))
	switch {
	case err != nil:
		return err
	case live == nil:
		p.objects = slices.Insert(p.objects, 0, namespace)
		return unstructured.SetNestedField(namespace.Object, manager, "metadata", "labels", labelManagedBy)
	case live.GetDeletionTimestamp() != nil:
		return stillDeleting(live)
	}
	return nil
}

func stillDeleting(live *object) error {
	return fmt.Errorf("%s is still being deleted; try again when it is gone", referenceTo(live))
}

// rehearse has the server check each object, and returns what would become of it.
func (c *Cluster) rehearse(ctx context.Context, p *plan) ([]Outcome, error) {
	outcomes := make([]Outcome, len(p.objects))
	newNamespaces := map[string]bool{}
	for i, obj := range p.objects {
		live := p.live[referenceTo(obj)]
		if live != nil && live.GetDeletionTimestamp() != nil {
			return nil, stillDeleting(live)
		}
		result, err := c.apply(ctx, obj, client.DryRunAll)
		// The server cannot judge what goes in a namespace that is yet to be made.
		if err != nil && (!apierrors.IsNotFound(err) || !newNamespaces[obj.GetNamespace()]) {
			return nil, err
		}
		switch {
		case live == nil:
			outcomes[i] = Created
			if obj.GetKind() == "Namespace" {
				newNamespaces[obj.GetName()] = true
			}
		case equality.Semantic.DeepEqual(intent(live), intent(result)):
			outcomes[i] = Unchanged
		default:
			outcomes[i] = Updated
		}
	}
	return outcomes, nil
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

func (c *Cluster) carryOut(ctx context.Context, p *plan, outcomes []Outcome) error {
	recorded := false
	for i, obj := range p.objects {
		// As soon as it has a namespace, the record lists all that an interrupted install could leave.
		if !recorded && referenceTo(obj) != (reference{Kind: "Namespace", Name: c.Namespace}) {
			if err := c.save(ctx, p.record, p.dropped); err != nil {
				return err
			}
			recorded = true
		}
		// Even an unchanged one, so that its fields are this manager's when a later version drops them.
		if !c.DryRun {
			if _, err := c.apply(ctx, obj); err != nil {
				return err
			}
		}
		c.Report(referenceTo(obj).String(), outcomes[i])
	}
	var kept []reference
	for _, live := range inOrderOfDeletion(p.live, p.dropped) {
		if holdsData(live) {
			kept = append(kept, referenceTo(live))
			c.Report(referenceTo(live).String(), Kept)
		} else if err := c.remove(ctx, live); err != nil {
			return err
		}
	}
	return c.save(ctx, p.record, kept)
}

// save writes r, with more objects, unless this is a dry run.
func (c *Cluster) save(ctx context.Context, r record, more []reference) error {
	if c.DryRun {
		return nil
	}
	r.objects = slices.Concat(r.objects, more)
	return c.writeRecord(ctx, r)
}

// apply forces ownership, so that installing again undoes an edit by hand.
func (c *Cluster) apply(ctx context.Context, obj *object, options ...client.ApplyOption) (*object, error) {
	result := obj.DeepCopy()
	err := c.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(result), append(options, fieldOwner, client.ForceOwnership)...)
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the values ask for a %s, but the cluster has no such kind in %s", obj.GetKind(), obj.GetAPIVersion())
	} else if err != nil {
		return nil, fmt.Errorf("apply %s: %w", referenceTo(obj), err)
	}
	return result, nil
}
