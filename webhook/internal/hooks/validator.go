package hooks

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/api/v1alpha1"
)

// A validator admits an object of one kind if it is valid, and its author has
// the rights that it needs. Only kind and check are required.
type validator[T client.Object] struct {
	kind  string
	check func(T) field.ErrorList
	warn  func(T) admission.Warnings
	// skipUpdate reports whether an update may pass unchecked.
	skipUpdate func(old, object T) bool
	// needs is given a valid object, and on creation a nil old one. The cluster is asked about each need.
	needs   func(old, object T) []need
	cluster client.Writer
}

func (v validator[T]) ValidateCreate(ctx context.Context, object T) (admission.Warnings, error) {
	var none T
	return v.validate(ctx, none, object)
}

func (v validator[T]) ValidateUpdate(ctx context.Context, old, object T) (admission.Warnings, error) {
	if v.skipUpdate != nil && v.skipUpdate(old, object) {
		return nil, nil
	}
	return v.validate(ctx, old, object)
}

func (validator[T]) ValidateDelete(context.Context, T) (admission.Warnings, error) {
	return nil, nil
}

func (v validator[T]) validate(ctx context.Context, old, object T) (admission.Warnings, error) {
	if errs := v.check(object); len(errs) > 0 {
		return nil, apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind(v.kind).GroupKind(), object.GetName(), firstErrors(errs))
	}
	if v.needs != nil {
		if err := authorize(ctx, v.cluster, v.needs(old, object)); err != nil {
			return nil, err
		}
	}
	if v.warn != nil {
		return v.warn(object), nil
	}
	return nil, nil
}
