package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/backoff"
	"simmer.dev/simmer/internal/x/pause"
)

// A state is how an object stands at one look.
type state struct {
	reason  api.Reason
	message string
	// hopeless is true if waiting is not expected to help.
	hopeless bool
}

func (s state) ready() bool { return s.reason == api.ReasonReady }

func (s state) String() string {
	if s.reason == "" {
		return s.message
	}
	return fmt.Sprintf("%s: %s", s.reason, s.message)
}

// stateOf reads the Ready condition of a resource, if it describes the given
// generation. Any reason other than the passing ones is hopeless.
func stateOf(conditions []metav1.Condition, observed, generation int64, passing ...api.Reason) state {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil || observed < generation:
		return state{message: "Simmer has not reported on it; if this lasts, check Simmer's own pods"}
	case ready.Status == metav1.ConditionTrue:
		return state{reason: api.ReasonReady}
	}
	reason := api.Reason(ready.Reason)
	hopeless := ready.Status == metav1.ConditionFalse && !slices.Contains(passing, reason)
	return state{reason: reason, message: ready.Message, hopeless: hopeless}
}

// await looks at something until it is ready, its case is hopeless or ctx ends.
// It polls, which needs no right to watch and outlasts a restart of the API server.
func (a *app) await(ctx context.Context, what string, look func(context.Context) (state, error)) (state, error) {
	poll := backoff.Exponential{Initial: 20 * time.Millisecond, Max: 250 * time.Millisecond}
	var last, shown state
	began := time.Now()
	since, spoke := began, began
	for attempt := 1; ; attempt++ {
		current, err := look(ctx)
		switch {
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return last, fmt.Errorf("wait for %s: %w", what, err)
		case err != nil && ctx.Err() != nil:
			current = last
		case err != nil:
			current = state{message: err.Error()}
		}
		if current.reason != last.reason {
			since = time.Now()
		}
		last = current
		settled := time.Since(since) >= a.statusLag
		switch {
		case last.ready():
			return last, nil
		case settled && last.hopeless:
			return last, exitNotReady.wrap(fmt.Errorf("%s is not ready: %s", what, last))
		case settled && last != shown:
			fmt.Fprintf(a.stderr, "Waiting for %s: %s\n", what, last)
			shown, spoke = last, time.Now()
		case time.Since(spoke) >= a.reminderInterval:
			fmt.Fprintf(a.stderr, "Still waiting for %s, after %s\n", what, time.Since(began).Round(time.Second))
			spoke = time.Now()
		}
		if !pause.For(ctx, poll.Delay(attempt)) {
			if errors.Is(ctx.Err(), context.Canceled) {
				return last, fmt.Errorf("stopped waiting for %s: %w", what, ctx.Err())
			}
			return last, exitTimeout.wrap(fmt.Errorf("%s was not ready within --wait-timeout: %s", what, last))
		}
	}
}
