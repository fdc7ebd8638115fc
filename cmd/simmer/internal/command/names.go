package command

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

// kindEnvironment is named as a kind is, though it is only the value of a label.
const kindEnvironment = "Environment"

// versionedKind places a kind that the commands name in its API group.
func versionedKind(kind string) schema.GroupVersionKind {
	switch kind {
	case "Namespace", "Secret", "ConfigMap", "ServiceAccount":
		return corev1.SchemeGroupVersion.WithKind(kind)
	case "Deployment":
		return appsv1.SchemeGroupVersion.WithKind(kind)
	default:
		return v1alpha1.GroupVersion.WithKind(kind)
	}
}

// namesOf lists the names of a kind in the namespace. They serve only as
// suggestions, so there are none if they cannot be read.
func (a *app) namesOf(ctx context.Context, kind string) (names []string) {
	if kind == kindEnvironment {
		pools, _ := pool.List(ctx, a.client, a.namespace)
		for _, p := range pools {
			names = append(names, p.Environment)
		}
		return names
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(versionedKind(kind))
	list.Kind += "List"
	scope := client.InNamespace(a.namespace)
	if kind == "Namespace" {
		scope = metav1.NamespaceAll
	}
	if a.client.List(ctx, &list, scope) == nil {
		for _, item := range list.Items {
			names = append(names, item.Name)
		}
	}
	return names
}

// get reads the object that the user named into obj, which is of that kind.
func (a *app) get(ctx context.Context, kind, name string, obj client.Object) error {
	err := a.client.Get(ctx, a.key(name), obj)
	if apierrors.IsNotFound(err) {
		return a.notFound(ctx, kind, name)
	}
	return err
}

// notFound is the error for a name that nothing of a kind has. apierrors.IsNotFound is true of it.
func (a *app) notFound(ctx context.Context, kind, name string) error {
	noun := strings.ToLower(kind)
	suggestion := didYouMean(nearest(name, a.namesOf(ctx, kind)))
	err := apierrors.NewNotFound(schema.GroupResource{}, name)
	err.ErrStatus.Message = fmt.Sprintf("namespace %s has no %s %q%s", a.namespace, noun, name, suggestion)
	if suggestion != "" || versionedKind(kind).GroupVersion() != v1alpha1.GroupVersion {
		return err
	}
	return withHint(err, "See %s.", a.suggest("%s list", noun))
}
