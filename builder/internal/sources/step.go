package sources

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/x/backoff"
)

var (
	fetchBackoff = backoff.Exponential{Initial: 10 * time.Second, Max: 10 * time.Minute, Factor: 3}
	buildBackoff = backoff.Exponential{Initial: time.Minute, Max: 6 * time.Hour, Factor: 3}
)

// resume returns the step to go on with: the old one, or a fresh one if the key
// has changed. Any edit of the spec clears past failures.
func (p *pass) resume(step *v1alpha1.SourceStep, key string) (_ *v1alpha1.SourceStep, fresh bool) {
	switch {
	case step == nil || step.Key != key:
		return &v1alpha1.SourceStep{Key: key}, true
	case p.edited && step.Failures > 0:
		return &v1alpha1.SourceStep{Key: key, Job: step.Job, NextTime: p.timeAfter(0)}, false
	default:
		return step, false
	}
}

// timeAfter returns a time as status keeps it, in whole seconds.
func (p *pass) timeAfter(wait time.Duration) *metav1.Time {
	return new(metav1.NewTime(p.Now().Add(wait).Truncate(time.Second)))
}

// due reports whether a step has work to do. It is done if it has given a result before.
func (p *pass) due(step *v1alpha1.SourceStep, done bool) bool {
	switch {
	case step.Job != "":
		return true
	case step.NextTime != nil:
		return !step.NextTime.After(p.Now())
	default:
		return !done && step.Failures == 0
	}
}

func succeed(step *v1alpha1.SourceStep) { *step = v1alpha1.SourceStep{Key: step.Key} }

// fail records a failed attempt, and plans the next unless that would fail alike.
func (p *pass) fail(step *v1alpha1.SourceStep, failure *prepare.Error, wait backoff.Exponential) {
	*step = v1alpha1.SourceStep{Key: step.Key, Failures: step.Failures + 1, Reason: string(failure.Reason), Message: failure.Message}
	switch failure.Reason {
	case api.ReasonInvalidSource, api.ReasonChecksumMismatch, api.ReasonBuildTimeout:
	case api.ReasonStoreUnavailable:
		step.NextTime = p.timeAfter(fetchBackoff.Delay(int(step.Failures)))
	default:
		step.NextTime = p.timeAfter(wait.Delay(int(step.Failures)))
	}
}
