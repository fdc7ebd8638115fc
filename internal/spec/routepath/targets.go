package routepath

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
)

func validateTargets(spec *v1alpha1.RouteSpec, at *field.Path) (errs field.ErrorList) {
	switch {
	case spec.Function == "" && len(spec.Targets) == 0:
		return field.ErrorList{field.Required(at.Child("function"), "set one of function and targets")}
	case len(spec.Targets) == 0:
		return validateName(spec.Function, at.Child("function"))
	case spec.Function != "":
		return field.ErrorList{field.Forbidden(at.Child("targets"), "set only one of function and targets")}
	}
	for i, target := range spec.Targets {
		at := at.Child("targets").Index(i)
		errs = append(errs, validateName(target.Function, at.Child("function"))...)
		if target.Weight < 0 {
			errs = append(errs, field.Invalid(at.Child("weight"), target.Weight, "must not be negative"))
		}
		for _, name := range slices.Sorted(maps.Keys(target.Headers)) {
			at := at.Child("headers").Key(name)
			errs = append(errs, validateHeaderName(name, at)...)
			if strings.EqualFold(name, "Host") {
				errs = append(errs, field.Forbidden(at, "use spec.host to match a host"))
			}
			if value := target.Headers[name]; !httpguts.ValidHeaderFieldValue(value) || value != strings.TrimSpace(value) {
				errs = append(errs, field.Invalid(at, value, "must have no control characters, and no space at either end"))
			}
		}
	}
	if !slices.ContainsFunc(spec.Targets, func(target v1alpha1.RouteTarget) bool { return target.Weight > 0 }) {
		errs = append(errs, field.Required(at.Child("targets"), "give a weight above 0 to the target for requests that match no headers"))
	}
	return errs
}
