// Package triggerspec has the table of trigger kinds, and checks what the schema of a Trigger
// cannot. Admission, Policies, the CLI and the component that runs triggers all go by it.
package triggerspec

import (
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/fieldcheck"
	"simmer.dev/simmer/internal/x/prose"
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

	kinds := KindsOf(spec)
	for _, kind := range kinds {
		errs = append(errs, kind.validate(spec, kind.Path())...)
	}
	switch {
	case len(kinds) == 0:
		errs = append(errs, field.Required(at, "set one of "+kindNames()))
	case len(kinds) > 1:
		errs = append(errs, field.Forbidden(kinds[1].Path(), "set only one of "+kindNames()))
	}
	return errs
}

func kindNames() string {
	var names []string
	for _, kind := range Kinds {
		names = append(names, kind.Name)
	}
	return prose.List(names, "and")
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

func contentType(value string, at *field.Path) field.ErrorList {
	if _, _, err := mime.ParseMediaType(value); value != "" && (err != nil || !strings.Contains(value, "/") || strings.ContainsAny(value, "\r\n")) {
		return field.ErrorList{field.Invalid(at, value, "must be a media type such as application/json")}
	}
	return nil
}
