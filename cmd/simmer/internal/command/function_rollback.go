package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/prepare"
)

func (a *app) functionRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "rollback NAME",
		SuggestFor: []string{"undo", "revert"},
		Short:      "Restore an earlier revision of a function",
		Long: `Restore the code and settings of an earlier revision, and wait until it serves.
Routes, --min-instances, --max-instances and --idle-timeout stay as they are.
A source that moves, such as a branch, is pinned to what that revision ran.`,
		Example: `  # Undo the last change
  simmer function rollback hello

  # Go to a revision that 'simmer function history hello' lists
  simmer fn rollback hello --to 3`,
		ValidArgsFunction: a.completeNames("Function"),
	}
	var flags writeFlags
	flags.addTo(cmd)
	to := cmd.Flags().String("to", "", "Revision to restore, or its number (default: the one before the current spec's)")
	utilruntime.Must(cmd.RegisterFlagCompletionFunc("to", a.completeFromCluster(a.revisionIDs)))
	return withName(cmd, func(cmd *cobra.Command, name string) error {
		return a.rollBack(cmd.Context(), name, *to, flags)
	})
}

func (a *app) rollBack(ctx context.Context, name, to string, flags writeFlags) error {
	if err := a.connect(); err != nil {
		return err
	}
	fn, err := a.getFunction(ctx, name)
	if err != nil {
		return err
	}
	revisions, err := a.revisionsOf(ctx, fn)
	if err != nil {
		return err
	}
	target, err := chooseRevision(revisions, fn, to)
	if err != nil {
		return withHint(err, "See %s.", a.suggest("function history %s", name))
	}
	result, err := a.edit(ctx, flags.dryRun, fn, func() error {
		fn.Spec = pinned(target.restoredOver(&fn.Spec), target.source)
		return nil
	})
	if err != nil {
		return err
	}
	if result.verb == verbUpdated {
		result.verb = "rolled back to revision " + target.id
	}
	if err := a.printChanges(flags, result); err != nil {
		return err
	}
	if err := a.awaitFunction(ctx, flags, fn, nil); err != nil {
		return withHint(err, "The change was saved.")
	}
	return nil
}

// revisionIDs lists the revisions of the function that args name, if they can be read.
func (a *app) revisionIDs(ctx context.Context, args []string) (ids []string) {
	var fn v1alpha1.Function
	if len(args) != 1 || a.client.Get(ctx, a.key(args[0]), &fn) != nil {
		return nil
	}
	revisions, _ := a.revisionsOf(ctx, &fn)
	for _, r := range revisions {
		ids = append(ids, r.id)
	}
	return ids
}

func chooseRevision(revisions []revision, fn *v1alpha1.Function, to string) (revision, error) {
	if to != "" {
		for _, r := range revisions {
			if to == r.id || to == strconv.FormatInt(r.stored.Revision, 10) {
				return r, nil
			}
		}
		return revision{}, fmt.Errorf("the function has no revision %q", to)
	}
	// Status and the history may not have caught up with the latest change, so
	// the current revision is known by its content.
	for _, r := range slices.Backward(revisions) {
		if !r.isCurrent(fn) {
			return r, nil
		}
	}
	return revision{}, errors.New("the function has no earlier revision")
}

// isCurrent reports whether a rollback to the revision would change nothing that runs.
func (r revision) isCurrent(fn *v1alpha1.Function) bool {
	spec, status := r.restoredOver(&fn.Spec), sourceStatus(fn)
	sameCode := status == nil || r.source == nil || equality.Semantic.DeepEqual(status.Artifact, r.source.Artifact)
	return sameCode && equality.Semantic.DeepEqual(spec, fn.Spec) || equality.Semantic.DeepEqual(pinned(spec, r.source), pinned(fn.Spec, status))
}

func pinned(spec v1alpha1.FunctionSpec, status *v1alpha1.SourceStatus) v1alpha1.FunctionSpec {
	spec.Source = prepare.Pin(&spec.Source, status)
	return spec
}

// restoredOver returns the revision's spec, with the fields that are no part of
// a revision taken from current.
func (r revision) restoredOver(current *v1alpha1.FunctionSpec) v1alpha1.FunctionSpec {
	spec := *r.spec.DeepCopy()
	spec.Lazy = current.Lazy
	spec.Scaling.MinInstances = current.Scaling.MinInstances
	spec.Scaling.MaxInstances = current.Scaling.MaxInstances
	spec.Scaling.IdleTimeout = current.Scaling.IdleTimeout
	if spec.Source.Git != nil && current.Source.Git != nil {
		spec.Source.Git.PollInterval = current.Source.Git.PollInterval
	}
	return spec
}
