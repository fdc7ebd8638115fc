package observe

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/poolctl/internal/core"
)

// resolve decides, for a leader that has not seen a Function before, which revision is
// its latest and which one serves until that has loaded. history returns a stored
// revision, or nil.
func resolve(function *v1alpha1.Function, history func(name string) *core.Revision) (core.Revision, *core.Problem, core.Recorded) {
	status := &function.Status
	current, unprepared := latest(function)
	find := func(name string) *core.Revision {
		switch name {
		case "":
			return nil
		case current.Name:
			return new(current)
		default:
			return history(name)
		}
	}
	if unprepared != nil {
		if earlier := find(status.LatestRevision); earlier != nil {
			current = *earlier
		}
	}

	recorded := core.Recorded{Serving: status.Revision}
	// A finished update needs no other record. The first release, which may have
	// led last, keeps none but revision.
	if status.Revision != status.LatestRevision {
		recorded.Good = find(status.LastLoadedRevision)
	}
	if recorded.Good == nil {
		recorded.Good = find(status.Revision)
	}
	switch {
	case status.LatestRevision == current.Name:
		recorded.Failure = recordedFailure(status)
	case recorded.Good == nil || recorded.Good.Name != status.LatestRevision:
		recorded.Tried = find(status.LatestRevision)
	}
	// Where the first release was replacing one revision by another, only the last load shows it.
	if last := status.LastColdStart; last != nil && status.LastLoadedRevision == "" && status.Revision != status.LatestRevision &&
		last.Revision != status.Revision && last.Revision != current.Name {
		recorded.Tried = find(last.Revision)
	}
	return current, unprepared, recorded
}

// instanceFailures are the reasons that only the failure of a pod can give.
var instanceFailures = []api.Reason{
	api.ReasonSyntaxError, api.ReasonHandlerNotFound, api.ReasonModuleNotFound, api.ReasonLoadFailed, api.ReasonLoadTimeout,
	api.ReasonCrashLoop,
}

// recordedFailure keeps a broken revision from looking Ready after a change of leader.
func recordedFailure(status *v1alpha1.FunctionStatus) *core.Problem {
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil {
		return nil
	}
	reason := api.Reason(ready.Reason)
	if reason == api.ReasonVolumeFull && status.LastLoadedRevision == status.LatestRevision {
		// It was an instance that had loaded, and says nothing against the next load.
		return nil
	}
	if last := status.LastFailure; last != nil && last.Revision == status.LatestRevision && last.Reason == ready.Reason {
		summary, detail, _ := strings.Cut(last.Message, "\n")
		return &core.Problem{Reason: reason, Summary: summary, Detail: detail}
	}
	// lastFailure follows the condition, once the pod's output has been read.
	if slices.Contains(instanceFailures, reason) {
		return &core.Problem{Reason: reason, Summary: "the last load failed; see the function's Events"}
	}
	return nil
}
