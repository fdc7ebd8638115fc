package supervisor

import (
	"cmp"
	"fmt"
	"slices"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/schedule"
)

// What the running Triggers of one namespace may add up to.
const (
	// Each of these has a connection to the API server or a broker, and may read a Secret.
	maxWatches = 50  // +limit=namespace-watches
	maxBrokers = 100 // +limit=namespace-nats-triggers
	// Each tick is a write to the API server.
	maxTicksPerMinute = 1200 // +limit=namespace-ticks-per-minute
)

// A usage is what some Triggers add up to.
type usage struct{ watches, brokers, ticks int }

func (u usage) with(trigger *v1alpha1.Trigger) usage {
	switch spec := &trigger.Spec; {
	case spec.Suspend:
	case spec.Schedule != nil:
		if times, err := schedule.Parse(spec.Schedule.Cron, ""); err == nil {
			u.ticks += times.PerMinute()
		}
	case spec.Watch != nil:
		u.watches++
	case spec.NATS != nil:
		u.brokers++
	}
	return u
}

// excess names the limit that is passed, if one is.
func (u usage) excess() string {
	switch {
	case u.watches > maxWatches:
		return fmt.Sprintf("%d watches; suspend or delete some", maxWatches)
	case u.brokers > maxBrokers:
		return fmt.Sprintf("%d NATS triggers; suspend or delete some", maxBrokers)
	case u.ticks > maxTicksPerMinute:
		return fmt.Sprintf("%d ticks in a minute; slow down, suspend or delete some schedules", maxTicksPerMinute)
	}
	return ""
}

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
	var used usage
	for _, trigger := range byAge {
		wanted := used.with(trigger)
		if excess := wanted.excess(); excess != "" {
			refused = append(refused, refusal{trigger, excess})
		} else {
			used, admitted = wanted, append(admitted, trigger)
		}
	}
	return admitted, refused
}
