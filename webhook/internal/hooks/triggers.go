package hooks

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

// triggerValidator admits a valid Trigger whose author could use its
// ServiceAccount, or read its Secret, without Simmer's help.
func triggerValidator(cluster client.Writer) validator[*v1alpha1.Trigger] {
	return validator[*v1alpha1.Trigger]{
		kind:     "Trigger",
		check:    triggerspec.Validate,
		harmless: onlySuspends,
		needs:    triggerNeeds,
		cluster:  cluster,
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
func triggerNeeds(_, trigger *v1alpha1.Trigger) []need {
	switch spec := &trigger.Spec; {
	case spec.Watch != nil:
		account := triggerspec.ServiceAccount(spec.Watch)
		return []need{{
			field: field.NewPath("spec", "watch", "serviceAccountName"),
			anyOf: []right{
				{verb: "impersonate", resource: "serviceaccounts", name: account},
				{verb: "create", resource: "serviceaccounts", subresource: "token", name: account},
			},
			refusal: fmt.Sprintf("use ServiceAccount %q, whose rights the watch would have; ask for the right to impersonate it, or name another", account),
		}}
	case spec.NATS != nil && spec.NATS.SecretName != "":
		return []need{needSecret(field.NewPath("spec", "nats", "secretName"), spec.NATS.SecretName, "trigger")}
	default:
		return nil
	}
}
