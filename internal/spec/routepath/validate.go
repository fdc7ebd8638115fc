package routepath

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/fieldcheck"
)

var methodName = regexp.MustCompile(`^[A-Z][A-Z-]{0,31}$`)

// Compile returns the pattern of a Route's path or prefix, or all that is wrong
// with its spec.
func Compile(spec *v1alpha1.RouteSpec) (Pattern, field.ErrorList) {
	at := field.NewPath("spec")
	if Size(spec) > maxSpecBytes {
		return Pattern{}, field.ErrorList{field.Forbidden(at, fmt.Sprintf(
			"holds more than %d KiB of text; shorten its headers or origins", maxSpecBytes>>10))}
	}
	var pattern Pattern
	var errs field.ErrorList
	var err error
	switch {
	case spec.Path == "" && spec.Prefix == "":
		errs = append(errs, field.Required(at.Child("path"), "set one of path and prefix"))
	case spec.Path != "" && spec.Prefix != "":
		errs = append(errs, field.Forbidden(at.Child("prefix"), "set only one of path and prefix"))
	case spec.Path != "":
		pattern, err = parse(spec.Path)
		if err != nil {
			errs = append(errs, field.Invalid(at.Child("path"), spec.Path, err.Error()))
		}
		if spec.KeepPrefix {
			errs = append(errs, field.Forbidden(at.Child("keepPrefix"), "applies only to a route with a prefix"))
		}
	default:
		pattern, err = parsePrefix(spec.Prefix)
		if err != nil {
			errs = append(errs, field.Invalid(at.Child("prefix"), spec.Prefix, err.Error()))
		}
	}
	if spec.Host != "" && len(validation.IsDNS1123Subdomain(strings.ToLower(spec.Host))) > 0 {
		errs = append(errs, field.Invalid(at.Child("host"), spec.Host,
			"must be a host name such as api.example.com, with no scheme, port or wildcard"))
	}
	for i, method := range spec.Methods {
		if !methodName.MatchString(method) {
			errs = append(errs, field.Invalid(at.Child("methods").Index(i), method,
				"must be an HTTP method in capitals, such as GET"))
		}
	}
	return pattern, slices.Concat(errs, validateTargets(spec, at), validateGuards(spec, at))
}

// Shadowed is the message of a Route that is Ready, and yet does not get all the requests that it matches.
const Shadowed = "some of its paths go to an earlier Route of another namespace, which has no host; " +
	"use other paths, or have a Policy keep that namespace to its own hosts and prefixes"

// Unserved reports whether a Route with this reason takes no request, and so holds no address.
func Unserved(reason api.Reason) bool {
	return reason == api.ReasonInvalidRoute || reason == api.ReasonRouteConflict || reason == api.ReasonOverBudget
}

func validateName(name string, at *field.Path) field.ErrorList {
	return fieldcheck.Format(at, name, validation.IsDNS1123Subdomain)
}

func validateHeaderName(name string, at *field.Path) field.ErrorList {
	if !httpguts.ValidHeaderFieldName(name) {
		return field.ErrorList{field.Invalid(at, name, "must be the name of an HTTP header")}
	}
	return nil
}
