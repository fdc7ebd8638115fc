package triggerspec

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/fieldcheck"
)

// maxWatches is a namespace's quota, since each has a connection to the API server.
const maxWatches = 50 // +limit=namespace-watches

var watchKind = &Kind{
	Name:           "watch",
	IsSet:          func(s *v1alpha1.TriggerSpec) bool { return s.Watch != nil },
	Parsed:         func(s *v1alpha1.TriggerSpec) []string { return []string{s.Watch.LabelSelector, s.Watch.FieldSelector} },
	Budget:         Budget{Max: maxWatches, Unit: "watches", Remedy: "suspend or delete some"},
	ServiceAccount: func(s *v1alpha1.TriggerSpec) string { return ServiceAccount(s.Watch) },
	validate:       validateWatch,
	summary:        func(s *v1alpha1.TriggerSpec) string { return s.Watch.Kind },
}

// ServiceAccount names the ServiceAccount whose rights a watch has.
func ServiceAccount(spec *v1alpha1.WatchTrigger) string {
	return cmp.Or(spec.ServiceAccountName, "default")
}

func validateWatch(trigger *v1alpha1.TriggerSpec, at *field.Path) field.ErrorList {
	spec := trigger.Watch
	errs := fieldcheck.Format(at.Child("serviceAccountName"), ServiceAccount(spec), validation.IsDNS1123Subdomain)
	group, version, grouped := strings.Cut(spec.APIVersion, "/")
	if !grouped {
		version = group
	}
	if len(validation.IsDNS1123Subdomain(group)) > 0 || len(validation.IsDNS1035Label(version)) > 0 {
		errs = append(errs, field.Invalid(at.Child("apiVersion"), spec.APIVersion, "must be a version such as v1, or a group and a version such as apps/v1"))
	}
	if len(validation.IsDNS1035Label(strings.ToLower(spec.Kind))) > 0 {
		errs = append(errs, field.Invalid(at.Child("kind"), spec.Kind, "must be a kind such as Service"))
	}
	switch {
	case spec.Namespace != "" && spec.AllNamespaces:
		errs = append(errs, field.Forbidden(at.Child("allNamespaces"), "set only one of namespace and allNamespaces"))
	case spec.Namespace != "":
		errs = append(errs, fieldcheck.Format(at.Child("namespace"), spec.Namespace, validation.IsDNS1123Label)...)
	}
	if _, err := labels.Parse(spec.LabelSelector); err != nil {
		errs = append(errs, field.Invalid(at.Child("labelSelector"), spec.LabelSelector, err.Error()))
	}
	if _, err := fields.ParseSelector(spec.FieldSelector); err != nil {
		errs = append(errs, field.Invalid(at.Child("fieldSelector"), spec.FieldSelector, err.Error()))
	}
	return errs
}
