package fetchers

import (
	"errors"
	"slices"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/clip"
)

const (
	maxNameBytes    = 128
	maxSummaryBytes = 1 << 10
	maxDetailBytes  = 4 << 10
	maxConcurrency  = 10000 // as in the Function's schema
)

var failureReasons = []api.Reason{
	api.ReasonInvalidSource, api.ReasonSyntaxError, api.ReasonHandlerNotFound, api.ReasonModuleNotFound,
	api.ReasonProtocolMismatch, api.ReasonLoadFailed, api.ReasonLoadTimeout, api.ReasonLoadInterrupted,
	api.ReasonRuntimeExited, api.ReasonInvalidConfig, api.ReasonSourceNotFound, api.ReasonChecksumMismatch,
	api.ReasonStoreUnavailable,
}

// sanitize trims a status to the protocol's limits, or refuses it. A tenant controls
// what its fetchers say, and parts of that go on to status, to HTTP headers and
// into the routers' updates, which all tenants share.
func sanitize(status *rpc.FetcherStatus) error {
	runtime, claim := status.GetRuntime(), status.GetClaim()
	names := []string{
		runtime.GetContainer(), claim.GetToken(), claim.GetRevision(), claim.GetConfigVersion(),
		claim.GetFunctionNamespace(), claim.GetFunctionName(), claim.GetFunctionUid(),
	}
	switch {
	case slices.ContainsFunc(names, func(name string) bool { return len(name) > maxNameBytes }):
		return errors.New("the fetcher's status has a name that is too long")
	case runtime.GetPort() < 1 || runtime.GetPort() > 65535:
		return errors.New("the fetcher's status has no valid port for the runtime")
	case claim != nil && (claim.GetConcurrency() < 1 || claim.GetConcurrency() > maxConcurrency):
		return errors.New("the fetcher's claim has a concurrency that no function can have")
	}
	if timeout := claim.GetTimeout(); timeout != nil {
		// Routers get this message whole.
		timeout.ProtoReflect().SetUnknown(nil)
	}
	if tried := status.GetStore(); tried != nil {
		tried.Error = clip.To(tried.GetError(), maxDetailBytes)
	}
	if status.GetState() == rpc.FetcherStatus_FAILED {
		reported := status.GetFailure()
		status.Failure = &rpc.Failure{
			Reason: reported.GetReason(), Summary: clip.To(reported.GetSummary(), maxSummaryBytes), Detail: clip.To(reported.GetDetail(), maxDetailBytes),
		}
		if !slices.Contains(failureReasons, api.Reason(reported.GetReason())) {
			status.Failure.Reason = string(api.ReasonLoadFailed)
		}
	}
	return nil
}
