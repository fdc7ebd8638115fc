package cluster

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
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/internal/x/backoff"
	"simmer.dev/simmer/internal/x/pause"
)

// A State is how an object stands at one moment.
type State struct {
	Reason  api.Reason
	Message string
	// Failed is true if waiting is not expected to help.
	Failed bool
}

// Ready reports whether there is nothing left to wait for.
func (s State) Ready() bool { return s.Reason == api.ReasonReady }

func (s State) String() string {
	if s.Reason == "" {
		return s.Message
	}
	return fmt.Sprintf("%s: %s", s.Reason, s.Message)
}

// StateOf reads the Ready condition of a resource, if it describes the given
// generation. Any reason other than the transient ones is a failure.
func StateOf(conditions []metav1.Condition, observed, generation int64, transient ...api.Reason) State {
	ready, reason, message := Readiness(conditions, observed, generation)
	switch {
	case ready == metav1.ConditionUnknown && reason == "":
		return State{Message: "Simmer has not reported on it; if this lasts, check Simmer's own pods"}
	case ready == metav1.ConditionTrue:
		return State{Reason: api.ReasonReady}
	}
	failed := ready == metav1.ConditionFalse && !slices.Contains(transient, api.Reason(reason))
	return State{Reason: api.Reason(reason), Message: message, Failed: failed}
}

// Await reads the state of something until it is ready, it has failed or ctx ends.
// It polls, which needs no right to watch and outlasts a restart of the API server.
func (c *Connection) Await(ctx context.Context, what string, read func(context.Context) (State, error)) (State, error) {
	poll := backoff.Exponential{Initial: 20 * time.Millisecond, Max: 250 * time.Millisecond}
	var last, shown State
	began := time.Now()
	since, lastLogged := began, began
	for attempt := 1; ; attempt++ {
		current, err := read(ctx)
		switch {
		case apierrors.IsNotFound(err), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return last, fmt.Errorf("wait for %s: %w", what, err)
		case err != nil && ctx.Err() != nil:
			current = last
		case err != nil:
			current = State{Message: err.Error()}
		}
		if current.Reason != last.Reason {
			since = time.Now()
		}
		last = current
		settled := time.Since(since) >= c.StatusLag
		switch {
		case last.Ready():
			return last, nil
		case settled && last.Failed:
			return last, clierr.ExitNotReady.Wrap(fmt.Errorf("%s is not ready: %s", what, last))
		case settled && last != shown:
			fmt.Fprintf(c.Log, "Waiting for %s: %s\n", what, last)
			shown, lastLogged = last, time.Now()
		case time.Since(lastLogged) >= c.ReminderInterval:
			fmt.Fprintf(c.Log, "Still waiting for %s, after %s\n", what, time.Since(began).Round(time.Second))
			lastLogged = time.Now()
		}
		if !pause.For(ctx, poll.Delay(attempt)) {
			if errors.Is(ctx.Err(), context.Canceled) {
				return last, fmt.Errorf("stopped waiting for %s: %w", what, ctx.Err())
			}
			return last, clierr.ExitTimeout.Wrap(fmt.Errorf("%s was not ready within --wait-timeout: %s", what, last))
		}
	}
}

// Readiness returns the Ready condition, which is Unknown until it describes the given generation.
func Readiness(conditions []metav1.Condition, observed, generation int64) (ready metav1.ConditionStatus, reason, message string) {
	condition := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	if condition == nil || observed < generation {
		return metav1.ConditionUnknown, "", ""
	}
	return condition.Status, condition.Reason, condition.Message
}

// SourceStatus returns what the builder made of a function's current spec, or nil.
func SourceStatus(fn *v1alpha1.Function) *v1alpha1.SourceStatus {
	if status := fn.Status.Source; status != nil && status.ObservedGeneration == fn.Generation {
		return status
	}
	return nil
}
