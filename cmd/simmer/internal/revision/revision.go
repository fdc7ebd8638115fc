// Package revision lists a function's revisions, and restores one.
package revision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/internal/source/prepare"
)

// A Revision is a spec that a function has had.
type Revision struct {
	ID     string
	Spec   v1alpha1.FunctionSpec
	Stored *appsv1.ControllerRevision
	// Source is what the builder made of the spec, if anything.
	Source *v1alpha1.SourceStatus
}

// List lists the revisions of fn, oldest first.
func List(ctx context.Context, c *cluster.Connection, fn *v1alpha1.Function) ([]Revision, error) {
	var list appsv1.ControllerRevisionList
	if err := c.Client.List(ctx, &list, client.InNamespace(fn.Namespace), client.MatchingLabels{api.LabelFunction: fn.Name}); err != nil {
		return nil, fmt.Errorf("list revisions: %w", err)
	}
	var revisions []Revision
	for _, stored := range list.Items {
		if v1alpha1.RevisionOwner(&stored) != fn.UID {
			continue // left by a deleted function of the same name, or restored and not yet adopted
		}
		r := Revision{ID: stored.Labels[api.LabelRevision], Stored: &stored}
		if err := json.Unmarshal(stored.Data.Raw, &r.Spec); err != nil {
			return nil, fmt.Errorf("read revision %s: %w", stored.Name, err)
		}
		if source, ok := stored.Annotations[api.AnnotationSource]; ok {
			if err := json.Unmarshal([]byte(source), &r.Source); err != nil {
				return nil, fmt.Errorf("read the source of revision %s: %w", stored.Name, err)
			}
		}
		revisions = append(revisions, r)
	}
	slices.SortFunc(revisions, func(x, y Revision) int { return cmp.Compare(x.Stored.Revision, y.Stored.Revision) })
	return revisions, nil
}

// Rollback restores the revision of fn that has the ID or number to. If that is
// empty, it restores the one before the current spec's.
func Rollback(ctx context.Context, c *cluster.Connection, mode cluster.DryRun, fn *v1alpha1.Function, to string) (cluster.Change, error) {
	revisions, err := List(ctx, c, fn)
	if err != nil {
		return cluster.Change{}, err
	}
	target, err := choose(revisions, fn, to)
	if err != nil {
		return cluster.Change{}, clierr.WithHint(err, "See %s.", c.Suggest("function history %s", fn.Name))
	}
	result, err := c.Edit(ctx, mode, fn, func() error {
		if spec := pinned(target.restoredOver(&fn.Spec), target.Source); !equality.Semantic.DeepEqual(spec, fn.Spec) {
			fn.Spec = spec
			prepare.PinSurvey(fn, target.Source)
		}
		return nil
	})
	if result.Verb == cluster.Updated {
		result.Verb = "rolled back to revision " + target.ID
	}
	return result, err
}

func choose(revisions []Revision, fn *v1alpha1.Function, to string) (Revision, error) {
	if to != "" {
		for _, r := range revisions {
			if to == r.ID || to == strconv.FormatInt(r.Stored.Revision, 10) {
				return r, nil
			}
		}
		return Revision{}, fmt.Errorf("the function has no revision %q", to)
	}
	// Status and the history may not have caught up with the latest change, so
	// the current revision is known by its content.
	for _, r := range slices.Backward(revisions) {
		if !r.isCurrent(fn) {
			return r, nil
		}
	}
	return Revision{}, errors.New("the function has no earlier revision")
}

// isCurrent reports whether a rollback to the revision would change nothing that runs.
func (r Revision) isCurrent(fn *v1alpha1.Function) bool {
	spec, status := r.restoredOver(&fn.Spec), cluster.SourceStatus(fn)
	sameCode := status == nil || r.Source == nil || equality.Semantic.DeepEqual(status.Artifact, r.Source.Artifact)
	return sameCode && equality.Semantic.DeepEqual(spec, fn.Spec) || equality.Semantic.DeepEqual(pinned(spec, r.Source), pinned(fn.Spec, status))
}

func pinned(spec v1alpha1.FunctionSpec, status *v1alpha1.SourceStatus) v1alpha1.FunctionSpec {
	spec.Source = prepare.Pin(&spec.Source, status)
	return spec
}

// restoredOver returns the revision's spec, with the fields that are no part of
// a revision taken from current.
func (r Revision) restoredOver(current *v1alpha1.FunctionSpec) v1alpha1.FunctionSpec {
	spec := *r.Spec.DeepCopy()
	spec.Lazy = current.Lazy
	spec.Scaling.MinInstances = current.Scaling.MinInstances
	spec.Scaling.MaxInstances = current.Scaling.MaxInstances
	spec.Scaling.IdleTimeout = current.Scaling.IdleTimeout
	if spec.Source.Git != nil && current.Source.Git != nil {
		spec.Source.Git.PollInterval = current.Source.Git.PollInterval
	}
	return spec
}
