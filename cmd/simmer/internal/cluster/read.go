package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

// KindEnvironment is named as a kind is, though it is only the value of a label.
const KindEnvironment = "Environment"

// VersionedKind places a kind that the commands name in its API group.
func VersionedKind(kind string) schema.GroupVersionKind {
	switch kind {
	case "Namespace", "Secret", "ConfigMap", "ServiceAccount":
		return corev1.SchemeGroupVersion.WithKind(kind)
	case "Deployment":
		return appsv1.SchemeGroupVersion.WithKind(kind)
	default:
		return v1alpha1.GroupVersion.WithKind(kind)
	}
}

// NamesOf lists the names of a kind in the namespace. They serve only as
// suggestions, so there are none if they cannot be read.
func (c *Connection) NamesOf(ctx context.Context, kind string) (names []string) {
	if kind == KindEnvironment {
		pools, _ := pool.List(ctx, c.Client, c.Namespace)
		for _, p := range pools {
			names = append(names, p.Environment)
		}
		return names
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(VersionedKind(kind))
	list.Kind += "List"
	scope := client.InNamespace(c.Namespace)
	if kind == "Namespace" {
		scope = metav1.NamespaceAll
	}
	if c.Client.List(ctx, &list, scope) == nil {
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
	}
	return names
}

// Get reads the object that the user named into obj, which is of that kind.
func (c *Connection) Get(ctx context.Context, kind, name string, obj client.Object) error {
	err := c.Client.Get(ctx, c.Key(name), obj)
	if apierrors.IsNotFound(err) {
		return c.NotFound(ctx, kind, name)
	}
	return err
}

// NotFound is the error for a name that nothing of a kind has. apierrors.IsNotFound is true of it.
func (c *Connection) NotFound(ctx context.Context, kind, name string) error {
	noun := strings.ToLower(kind)
	suggestion := clierr.DidYouMean(clierr.Nearest(name, c.NamesOf(ctx, kind)))
	err := apierrors.NewNotFound(schema.GroupResource{}, name)
	err.ErrStatus.Message = fmt.Sprintf("namespace %s has no %s %q%s", c.Namespace, noun, name, suggestion)
	if suggestion != "" || VersionedKind(kind).GroupVersion() != v1alpha1.GroupVersion {
		return err
	}
	return clierr.WithHint(err, "See %s.", c.Suggest("%s list", noun))
}

// GetFunction is Get for a Function.
func (c *Connection) GetFunction(ctx context.Context, name string) (*v1alpha1.Function, error) {
	var fn v1alpha1.Function
	err := c.Get(ctx, "Function", name, &fn)
	return &fn, err
}

// RoutesTo lists the routes that lead to a function, by name.
func (c *Connection) RoutesTo(ctx context.Context, function string) ([]v1alpha1.Route, error) {
	var routes v1alpha1.RouteList
	if err := c.Client.List(ctx, &routes, client.InNamespace(c.Namespace)); err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	return slices.DeleteFunc(routes.Items, func(route v1alpha1.Route) bool { return !slices.Contains(route.Spec.Functions(), function) }), nil
}
