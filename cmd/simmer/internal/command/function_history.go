package command

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

func (a *app) functionHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "List a function's revisions, oldest first",
		Example: `  simmer function history hello

  # With the spec and code of each
  simmer fn history hello -o yaml`,
		ValidArgsFunction: a.completeNames("Function"),
	}
	var flags listFlags
	flags.addOutputTo(cmd)
	return withName(cmd, func(cmd *cobra.Command, name string) error {
		return a.listRevisions(cmd.Context(), name, flags)
	})
}

func (a *app) listRevisions(ctx context.Context, name string, flags listFlags) error {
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
	result := &listing{
		plural:      "revisions of " + name,
		columns:     []string{"NUMBER", "REVISION", "STATE", "ENVIRONMENT", "AGE"},
		wideColumns: []string{"HANDLER", "SOURCE"},
	}
	for _, r := range revisions {
		var marks []string
		if r.id == fn.Status.Revision {
			marks = append(marks, "serving")
		}
		if r.id == fn.Status.LatestRevision {
			marks = append(marks, "latest")
		}
		result.add(r.stored, r.stored.Revision, r.id, strings.Join(marks, ","), r.spec.Environment,
			age(r.stored.CreationTimestamp), r.spec.Handler, describeSource(&r.spec.Source, r.source))
	}
	return a.printListing(flags, result)
}

// A revision is a spec that a function has had.
type revision struct {
	id     string
	spec   v1alpha1.FunctionSpec
	stored *appsv1.ControllerRevision
	// source is what the builder made of the spec, if anything.
	source *v1alpha1.SourceStatus
}

// revisionsOf lists the revisions of fn, oldest first.
func (a *app) revisionsOf(ctx context.Context, fn *v1alpha1.Function) ([]revision, error) {
	var list appsv1.ControllerRevisionList
	if err := a.client.List(ctx, &list, client.InNamespace(fn.Namespace), client.MatchingLabels{api.LabelFunction: fn.Name}); err != nil {
		return nil, fmt.Errorf("list revisions: %w", err)
	}
	var revisions []revision
	for _, stored := range list.Items {
		if v1alpha1.RevisionOwner(&stored) != fn.UID {
			continue // left by a deleted function of the same name, or restored and not yet adopted
		}
		r := revision{id: stored.Labels[api.LabelRevision], stored: &stored}
		if err := json.Unmarshal(stored.Data.Raw, &r.spec); err != nil {
			return nil, fmt.Errorf("read revision %s: %w", stored.Name, err)
		}
		if source, ok := stored.Annotations[api.AnnotationSource]; ok {
			if err := json.Unmarshal([]byte(source), &r.source); err != nil {
				return nil, fmt.Errorf("read the source of revision %s: %w", stored.Name, err)
			}
		}
		revisions = append(revisions, r)
	}
	slices.SortFunc(revisions, func(x, y revision) int { return cmp.Compare(x.stored.Revision, y.stored.Revision) })
	return revisions, nil
}
