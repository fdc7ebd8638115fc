package hooks

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

// triggerValidator admits a valid Trigger whose author could use its
// ServiceAccount, or read its Secret, without Simmer's help.
func triggerValidator(cluster client.Writer) validator[*v1alpha1.Trigger] {
	return validator[*v1alpha1.Trigger]{
		kind:       "Trigger",
		check:      triggerspec.Validate,
		skipUpdate: onlySuspends,
		needs:      triggerNeeds,
		cluster:    cluster,
	}
}

// onlySuspends finds the one change that takes no right, so that anyone on call can make it.
func onlySuspends(old, trigger *v1alpha1.Trigger) bool {
	suspended := old.Spec
	suspended.Suspend = old.Spec.Suspend || trigger.Spec.Suspend
	return equality.Semantic.DeepEqual(suspended, trigger.Spec)
}

// triggerNeeds counts a reference that stays as it was, too: whoever changes the
// trigger chooses what is read with it, and where that goes.
func triggerNeeds(_, trigger *v1alpha1.Trigger) (needs []need) {
	spec := &trigger.Spec
	kind := triggerspec.KindOf(spec)
	if kind.ServiceAccount != nil {
		account := kind.ServiceAccount(spec)
		needs = append(needs, need{
			field: kind.Path().Child("serviceAccountName"),
			anyOf: []right{
				{verb: "impersonate", resource: "serviceaccounts", name: account},
				{verb: "create", resource: "serviceaccounts", subresource: "token", name: account},
			},
			refusal: fmt.Sprintf("use ServiceAccount %q, whose rights the %s would have; ask for the right to impersonate it, or name another", account, kind.Name),
		})
	}
	if kind.Secret != nil && kind.Secret(spec) != "" {
		needs = append(needs, needSecret(kind.Path().Child("secretName"), kind.Secret(spec), "trigger"))
	}
	return needs
}
