package supervisor

import (
	"cmp"
	"fmt"
	"slices"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/triggerspec"
)

// A refusal is a Trigger that is over budget.
type refusal struct {
	trigger *v1alpha1.Trigger
	excess  string
}

// admit divides a namespace's Triggers into those that run and the rest. The oldest
// win, so every leader decides alike, and a new Trigger never stops another.
func admit(triggers []v1alpha1.Trigger) (admitted []*v1alpha1.Trigger, refused []refusal) {
	var byAge []*v1alpha1.Trigger
	for i := range triggers {
		if triggers[i].DeletionTimestamp == nil {
			byAge = append(byAge, &triggers[i])
		}
	}
	slices.SortFunc(byAge, func(a, b *v1alpha1.Trigger) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	used := map[*triggerspec.Kind]int{}
	for _, trigger := range byAge {
		if kind := triggerspec.KindOf(&trigger.Spec); kind != nil && !trigger.Spec.Suspend {
			quota, cost := kind.Budget, 1
			if quota.Cost != nil {
				cost = quota.Cost(&trigger.Spec)
			}
			if used[kind]+cost > quota.Max {
				refused = append(refused, refusal{trigger, fmt.Sprintf("%d %s; %s", quota.Max, quota.Unit, quota.Remedy)})
				continue
			}
			used[kind] += cost
		}
		admitted = append(admitted, trigger)
	}
	return admitted, refused
}
