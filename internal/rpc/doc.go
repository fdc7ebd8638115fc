// Package rpc holds the contracts between Simmer's own components. The wire format
// only ever gains fields, because pods outlive the release that injected them.
package rpc

// SlotsWindow is the flow-control window, both ways, between a router and poolctl. With no
// fixed one, gRPC sizes it by pinging after each lone message, so three cross for one.
const SlotsWindow = 4 << 20

// Headers between the router and a loader. docs/internals/loader-protocol.md says how
// they are used.
const (
	HeaderToken     = "X-Simmer-Token"
	HeaderChallenge = "X-Simmer-Challenge"
	HeaderProof     = "X-Simmer-Proof"
	HeaderNotRun    = "X-Simmer-Not-Run"
	HeaderParams    = "X-Simmer-Params"
)

// HeaderFunction names, as NAMESPACE/NAME, the function that a request on the
// router's delivery port is for. Only the triggers component can reach that port.
const HeaderFunction = "X-Simmer-Function"

// Values of HeaderNotRun.
const (
	NotRunFull    = "full"
	NotRunRetired = "retired"
)
