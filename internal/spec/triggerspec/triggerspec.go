// Package triggerspec checks what the schema of a Trigger cannot. Admission, the CLI
// and the component that runs triggers all go by it.
package triggerspec

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/fieldcheck"
	"simmer.dev/simmer/internal/spec/schedule"
)

const (
	// A name is part of that of a JetStream consumer, and a label on metrics.
	maxNameLength = 63

	minBackoff = 10 * time.Millisecond
	maxBackoff = time.Hour
)

var methodName = regexp.MustCompile(`^[A-Z][A-Z-]*$`)

// Validate returns all that is wrong with a Trigger.
func Validate(trigger *v1alpha1.Trigger) field.ErrorList {
	spec, at := &trigger.Spec, field.NewPath("spec")
	errs := fieldcheck.Format(at.Child("function"), spec.Function, validation.IsDNS1123Subdomain)
	if len(trigger.Name) > maxNameLength {
		errs = append(errs, field.TooLong(field.NewPath("metadata", "name"), trigger.Name, maxNameLength))
	}
	if spec.Method != "" && (!methodName.MatchString(spec.Method) || spec.Method == http.MethodConnect) {
		errs = append(errs, field.Invalid(at.Child("method"), spec.Method, "must be an HTTP method in capitals, such as POST, and not CONNECT"))
	}
	if _, err := url.ParseRequestURI(spec.Path); spec.Path != "" && (err != nil || spec.Path[0] != '/' || strings.ContainsAny(spec.Path, " #")) {
		errs = append(errs, field.Invalid(at.Child("path"), spec.Path, `must be a path such as /report?full=1, with any space, "#" or "%" escaped`))
	}
	if spec.Retry != nil {
		errs = append(errs, retry(spec.Retry, at.Child("retry"))...)
	}

	var sources []*field.Path
	if at := at.Child("schedule"); spec.Schedule != nil {
		sources, errs = append(sources, at), append(errs, ticks(spec.Schedule, at)...)
	}
	if at := at.Child("watch"); spec.Watch != nil {
		sources, errs = append(sources, at), append(errs, watch(spec.Watch, at)...)
	}
	if at := at.Child("nats"); spec.NATS != nil {
		sources, errs = append(sources, at), append(errs, nats(spec.NATS, at)...)
	}
	switch {
	case len(sources) == 0:
		errs = append(errs, field.Required(at, "set one of schedule, watch and nats"))
	case len(sources) > 1:
		errs = append(errs, field.Forbidden(sources[1], "set only one of schedule, watch and nats"))
	}
	return errs
}

// ServiceAccount names the ServiceAccount whose rights a watch has.
func ServiceAccount(spec *v1alpha1.WatchTrigger) string {
	return cmp.Or(spec.ServiceAccountName, "default")
}

func retry(spec *v1alpha1.Retry, at *field.Path) field.ErrorList {
	errs := slices.Concat(backoff(spec.Backoff, at.Child("backoff")), backoff(spec.MaxBackoff, at.Child("maxBackoff")))
	if spec.Backoff != nil && spec.MaxBackoff != nil && spec.MaxBackoff.Duration < spec.Backoff.Duration {
		errs = append(errs, field.Invalid(at.Child("maxBackoff"), spec.MaxBackoff.Duration.String(),
			fmt.Sprintf("must not be below backoff, which is %s", spec.Backoff.Duration)))
	}
	return errs
}

func backoff(d *metav1.Duration, at *field.Path) field.ErrorList {
	if d != nil && (d.Duration < minBackoff || d.Duration > maxBackoff) {
		return field.ErrorList{field.Invalid(at, d.Duration.String(), "must be from 10ms to 1h")}
	}
	return nil
}

func ticks(spec *v1alpha1.ScheduleTrigger, at *field.Path) field.ErrorList {
	errs := contentType(spec.ContentType, at.Child("contentType"))
	if _, err := schedule.Parse(spec.Cron, ""); err != nil {
		errs = append(errs, field.Invalid(at.Child("cron"), spec.Cron, err.Error()))
	}
	if _, err := schedule.Parse(spec.Cron, spec.TimeZone); errors.Is(err, schedule.ErrTimeZone) {
		errs = append(errs, field.Invalid(at.Child("timeZone"), spec.TimeZone, err.Error()))
	}
	return errs
}

func watch(spec *v1alpha1.WatchTrigger, at *field.Path) field.ErrorList {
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

func contentType(value string, at *field.Path) field.ErrorList {
	if _, _, err := mime.ParseMediaType(value); value != "" && (err != nil || !strings.Contains(value, "/") || strings.ContainsAny(value, "\r\n")) {
		return field.ErrorList{field.Invalid(at, value, "must be a media type such as application/json")}
	}
	return nil
}
