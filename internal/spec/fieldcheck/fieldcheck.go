// Package fieldcheck turns Kubernetes' checks of a value into errors that name its field.
package fieldcheck

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Format returns an error for each problem that a check, such as
// validation.IsDNS1123Label, finds in value.
func Format(at *field.Path, value string, check func(string) []string) (errs field.ErrorList) {
	for _, problem := range check(value) {
		errs = append(errs, field.Invalid(at, value, problem))
	}
	return errs
}

// OneOf returns an error unless value is among the allowed ones.
func OneOf[T ~string](at *field.Path, value T, allowed ...T) field.ErrorList {
	if slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(at, value, allowed)}
}
