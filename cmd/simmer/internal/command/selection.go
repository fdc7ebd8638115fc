package command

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
)

// A selection is the objects of one kind that a command line picks: those that it
// names, or else those that its --selector matches.
type selection struct {
	kind           string
	names          []string
	selector       labelSelector
	ignoreNotFound bool
}

func (a *app) addSelection(cmd *cobra.Command, kind string) *selection {
	s := &selection{kind: kind, selector: labelSelector{labels.Everything()}}
	cmd.Flags().VarP(&s.selector, "selector", "l", "Only those with these labels, such as team=shop,tier!=test")
	cmd.Flags().BoolVar(&s.ignoreNotFound, "ignore-not-found", false, "Pass over a NAME that does not exist")
	cmd.ValidArgsFunction = a.completeNames(kind)
	return s
}

// take reads the names from the command line.
func (s *selection) take(cmd *cobra.Command, args []string) (err error) {
	if len(args) > 0 && cmd.Flags().Changed("selector") {
		return usagef("give either names or --selector")
	}
	s.names, err = parseNames(cmd, args)
	return err
}

// find reads the selected objects. It returns those that it could read, even with an error.
func (a *app) find(ctx context.Context, s *selection, scope client.InNamespace) (objects []client.Object, err error) {
	if len(s.names) > 0 {
		return a.findByName(ctx, s)
	}
	blank, err := a.scheme.New(versionedKind(s.kind + "List"))
	if err != nil {
		return nil, err
	}
	if err := a.client.List(ctx, blank.(client.ObjectList), scope, client.MatchingLabelsSelector{Selector: s.selector.Selector}); err != nil {
		return nil, fmt.Errorf("list %s: %w", s.plural(), err)
	}
	err = meta.EachListItem(blank, func(item runtime.Object) error {
		objects = append(objects, item.(client.Object))
		return nil
	})
	return objects, err
}

// findByName needs no right to list.
func (a *app) findByName(ctx context.Context, s *selection) ([]client.Object, error) {
	var objects []client.Object
	var errs []error
	for _, name := range s.names {
		blank, err := a.scheme.New(versionedKind(s.kind))
		if err != nil {
			return nil, err
		}
		obj := blank.(client.Object)
		switch err := a.get(ctx, s.kind, name, obj); {
		case err == nil:
			objects = append(objects, obj)
		case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
			return nil, err // The other names would fare no better.
		case !apierrors.IsNotFound(err) || !s.ignoreNotFound:
			errs = append(errs, err)
		}
	}
	return objects, errors.Join(errs...)
}

func (s *selection) plural() string { return strings.ToLower(s.kind) + "s" }

// String says what is selected, as in "functions with the labels team=shop".
func (s *selection) String() string {
	if s.selector.Empty() {
		return s.plural()
	}
	return s.plural() + " with the labels " + s.selector.String()
}
