// Package functionspec checks what a Function's schema cannot. It looks at one object
// alone: a reference to a missing one shows in status and is never refused, so
// that manifests apply in any order.
package functionspec

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// The longest durations, in hours.
const (
	maxTimeoutHours     = 24 // +limit=call-timeout-max-hours
	maxLoadTimeoutHours = 1
	maxIdleTimeoutHours = 30 * 24
)

// Validate returns all that is wrong with a Function's spec.
func Validate(spec *v1alpha1.FunctionSpec) field.ErrorList {
	at := field.NewPath("spec")
	var errs field.ErrorList
	if spec.Environment == "" || len(validation.IsValidLabelValue(spec.Environment)) > 0 {
		errs = append(errs, field.Invalid(at.Child("environment"), spec.Environment,
			"must be the value of a pool's "+api.LabelEnvironment+" label, such as python: letters and digits, with '-', '_' or '.' between them"))
	}
	errs = append(errs, entry(spec, at)...)
	errs = append(errs, build(spec.Build, at.Child("build"))...)
	errs = append(errs, config(spec, at)...)
	errs = append(errs, duration(spec.Timeout, maxTimeoutHours, at.Child("timeout"))...)
	errs = append(errs, duration(spec.LoadTimeout, maxLoadTimeoutHours, at.Child("loadTimeout"))...)
	return append(errs, scaling(&spec.Scaling, at.Child("scaling"))...)
}

func scaling(s *v1alpha1.Scaling, at *field.Path) field.ErrorList {
	errs := duration(s.IdleTimeout, maxIdleTimeoutHours, at.Child("idleTimeout"))
	if s.MinInstances > s.MaxInstances {
		errs = append(errs, field.Invalid(at.Child("minInstances"), s.MinInstances,
			fmt.Sprintf("must not be above maxInstances, which is %d; lower the one or raise the other", s.MaxInstances)))
	}
	if s.SingleUse && s.Concurrency != nil && *s.Concurrency != 1 {
		errs = append(errs, field.Invalid(at.Child("concurrency"), *s.Concurrency,
			"a singleUse pod runs one call; leave concurrency out, or turn singleUse off"))
	}
	return errs
}

func duration(d *metav1.Duration, maxHours int, at *field.Path) field.ErrorList {
	if d == nil || (d.Duration >= time.Millisecond && d.Duration <= time.Duration(maxHours)*time.Hour) {
		return nil
	}
	return field.ErrorList{field.Invalid(at, d.Duration.String(), fmt.Sprintf("must be from 1ms to %dh", maxHours))}
}
