package observe

import (
	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/poolctl/internal/core"
	"simmer.dev/simmer/poolctl/internal/revision"
)

// latest returns the revision of a Function's spec or, with a nameless one, why
// there is none yet.
func latest(function *v1alpha1.Function) (core.Revision, *core.Problem) {
	if !revision.NeedsBuilder(function) {
		return revision.Of(function), nil
	}
	source := function.Status.Source
	current := source != nil && source.ObservedGeneration == function.Generation
	if source != nil && source.Reason == string(api.ReasonReady) && source.Artifact != nil {
		// A change such as kubectl scale leaves the revision as it is, and need not wait for the builder.
		if r := revision.Prepared(function, source); current || r.Name == function.Status.LatestRevision {
			return r, nil
		}
	}
	problem := &core.Problem{Reason: api.ReasonFetching, Detail: "the builder has yet to look at this spec; if this lasts, check Simmer's own pods"}
	if current && source.Reason != string(api.ReasonReady) {
		problem.Reason, problem.Detail = api.Reason(source.Reason), source.Message
	}
	// The builder's message may hold an address or a log, which callers must not see.
	problem.Summary = "the function's code could not be fetched or built; its status says why"
	if core.Transient(problem.Reason) {
		problem.Summary = "the function's code is still being uploaded, fetched or built; try again"
	}
	return core.Revision{Spec: &function.Spec}, problem
}
