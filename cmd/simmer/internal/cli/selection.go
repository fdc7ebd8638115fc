package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
)

// A Selection is the objects of one kind that a command line picks: those that it
// names, or else those that its --selector matches.
type Selection struct {
	kind           string
	Names          []string
	Selector       labelSelector
	IgnoreNotFound bool
}

func (a *App) addSelection(cmd *cobra.Command, kind string) *Selection {
	s := &Selection{kind: kind, Selector: labelSelector{labels.Everything()}}
	cmd.Flags().VarP(&s.Selector, "selector", "l", "Only those with these labels, such as team=shop,tier!=test")
	cmd.Flags().BoolVar(&s.IgnoreNotFound, "ignore-not-found", false, "Pass over a NAME that does not exist")
	cmd.ValidArgsFunction = a.CompleteNames(kind)
	return s
}

// parse reads the names from the command line.
func (s *Selection) parse(cmd *cobra.Command, args []string) (err error) {
	if len(args) > 0 && cmd.Flags().Changed("selector") {
		return clierr.Usagef("give either names or --selector")
	}
	s.Names, err = parseNames(cmd, args)
	return err
}

// find reads the selected objects. It returns those that it could read, even with an error.
func (a *App) find(ctx context.Context, s *Selection, namespace string) (objects []client.Object, err error) {
	if len(s.Names) > 0 {
		return a.findByName(ctx, s)
	}
	blank, err := cluster.Scheme.New(cluster.VersionedKind(s.kind + "List"))
	if err != nil {
		return nil, err
	}
	if err := a.Client.List(ctx, blank.(client.ObjectList), client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: s.Selector.Selector}); err != nil {
		return nil, fmt.Errorf("list %s: %w", s.plural(), err)
	}
	err = meta.EachListItem(blank, func(item runtime.Object) error {
		objects = append(objects, item.(client.Object))
		return nil
	})
	return objects, err
}

// findByName needs no right to list.
func (a *App) findByName(ctx context.Context, s *Selection) ([]client.Object, error) {
	var objects []client.Object
	var errs []error
	for _, name := range s.Names {
		blank, err := cluster.Scheme.New(cluster.VersionedKind(s.kind))
		if err != nil {
			return nil, err
		}
		obj := blank.(client.Object)
		switch err := a.Get(ctx, s.kind, name, obj); {
		case err == nil:
			objects = append(objects, obj)
		case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
			return nil, err // The other names would fare no better.
		case !apierrors.IsNotFound(err) || !s.IgnoreNotFound:
			errs = append(errs, err)
		}
	}
	return objects, errors.Join(errs...)
}

func (s *Selection) plural() string { return strings.ToLower(s.kind) + "s" }

// String says what is selected, as in "functions with the labels team=shop".
func (s *Selection) String() string {
	if s.Selector.Empty() {
		return s.plural()
	}
	return s.plural() + " with the labels " + s.Selector.String()
}
