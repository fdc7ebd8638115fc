package instance

import (
	"strings"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/clip"
)

// Limits on the parts of a failure.
const (
	maxSummaryBytes = 1 << 10
	MaxDetailBytes  = 4 << 10
)

// Failure builds a failure from text of any length and encoding. The summary is
// shown to anonymous callers; the detail only to the function's owner.
func Failure(reason api.Reason, summary, detail string) *rpc.Failure {
	return &rpc.Failure{Reason: string(reason), Summary: clip.To(strings.TrimSpace(summary), maxSummaryBytes), Detail: clip.To(strings.TrimSpace(detail), MaxDetailBytes)}
}

// ExitedWhileLoading is the failure of a runtime that died before it answered.
func ExitedWhileLoading() *rpc.Failure {
	return Failure(api.ReasonRuntimeExited,
		"the runtime exited while loading the function; check that the code neither exits nor passes the pool's memory limit when it is imported", "")
}

func runtimeExited() *rpc.Failure {
	return Failure(api.ReasonRuntimeExited,
		"the runtime exited after loading the function; look in the pod's log for a crash, and check the pool's memory limit", "")
}

func recordLost() *rpc.Failure {
	return Failure(api.ReasonLoadInterrupted, "the fetcher has lost its record of what this pod runs; the pod must be replaced", "")
}
