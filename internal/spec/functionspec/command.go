package functionspec

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/prepare"
)

// entry checks the fields that say what is run, and that there is code for it.
func entry(spec *v1alpha1.FunctionSpec, at *field.Path) field.ErrorList {
	if len(spec.Command) == 0 {
		return source(&spec.Source, at.Child("source"))
	}
	errs := command(spec.Command, at.Child("command"))
	if !spec.Source.IsZero() {
		errs = append(errs, source(&spec.Source, at.Child("source"))...)
	} else if prepare.Explicit(spec.Build) {
		errs = append(errs, field.Forbidden(at.Child("build"), "there is no source to build; set spec.source, or remove the build"))
	}
	// A Lambda runtime is told its handler.
	if api.IsLambda(string(spec.Interface)) {
		return errs
	}
	if spec.Handler != "" {
		errs = append(errs, field.Forbidden(at.Child("handler"), "the command says what is run; remove the one or the other"))
	}
	if spec.Interface != "" && spec.Interface != api.InterfaceServer {
		errs = append(errs, field.Invalid(at.Child("interface"), spec.Interface, "a command is a server or a Lambda runtime; use server, lambda or lambda-v1, or leave it out"))
	}
	return errs
}

// command checks a program and its arguments.
func command(words []string, at *field.Path) field.ErrorList {
	if len(words) > 0 && (words[0] == "" || len(words) == 1 && strings.Contains(words[0], " ")) {
		return field.ErrorList{field.Invalid(at.Index(0), words[0],
			"must be a program, with each argument as an item of its own; for a shell's syntax use [sh, -c, SCRIPT]")}
	}
	if i := slices.IndexFunc(words, func(word string) bool { return strings.ContainsRune(word, 0) }); i >= 0 {
		return field.ErrorList{field.Forbidden(at.Index(i), "a NUL byte cannot be passed to a program")}
	}
	return nil
}
