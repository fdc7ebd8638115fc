package hooks

import (
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/configuration"
	"simmer.dev/simmer/internal/spec/functionspec"
)

// functionValidator admits a valid Function whose author may read the Secrets that it names.
func functionValidator(cluster client.Writer) validator[*v1alpha1.Function] {
	return validator[*v1alpha1.Function]{
		kind:       "Function",
		check:      func(f *v1alpha1.Function) field.ErrorList { return functionspec.Validate(&f.Spec) },
		warn:       func(f *v1alpha1.Function) admission.Warnings { return firstErrors(functionspec.Warnings(&f.Spec)) },
		skipUpdate: func(old, f *v1alpha1.Function) bool { return equality.Semantic.DeepEqual(old.Spec, f.Spec) },
		needs:      functionNeeds,
		cluster:    cluster,
	}
}

// functionNeeds counts the references that stay as they were, too: whoever
// changes the code, or the pool that runs it, can read what it is given.
func functionNeeds(_, function *v1alpha1.Function) (needs []need) {
	for _, ref := range configuration.AllReferences(&function.Spec) {
		if ref.Kind == configuration.Secret {
			needs = append(needs, needSecret(ref.Field, ref.Name, "function"))
		}
	}
	return needs
}
