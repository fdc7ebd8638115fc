package api

// A Reason says why something is as it is. The same code appears in a
// resource's conditions, in Events and in HTTP errors.
type Reason string

// Reasons for a resource that is well, or on its way.
const (
	ReasonReady    Reason = "Ready"
	ReasonLoading  Reason = "Loading"
	ReasonUpdating Reason = "Updating"
)

// Reasons why a function's code is not there yet.
const (
	ReasonAwaitingUpload   Reason = "AwaitingUpload"
	ReasonFetching         Reason = "Fetching"
	ReasonBuilding         Reason = "Building"
	ReasonSourceNotFound   Reason = "SourceNotFound"
	ReasonFetchFailed      Reason = "FetchFailed"
	ReasonChecksumMismatch Reason = "ChecksumMismatch"
	ReasonBuildFailed      Reason = "BuildFailed"
	ReasonBuildTimeout     Reason = "BuildTimeout"
	ReasonStoreUnavailable Reason = "StoreUnavailable"
)

// Reasons why a function cannot be given its configuration.
const (
	ReasonSecretNotFound    Reason = "SecretNotFound"
	ReasonConfigMapNotFound Reason = "ConfigMapNotFound"
	ReasonInvalidConfig     Reason = "InvalidConfig"
)

// Reasons why a function gets no pod.
const (
	ReasonEnvironmentNotFound Reason = "EnvironmentNotFound"
	ReasonPoolEmpty           Reason = "PoolEmpty"
	ReasonPoolNotInjected     Reason = "PoolNotInjected"
	ReasonPoolNotReady        Reason = "PoolNotReady"
	ReasonPodCreationFailed   Reason = "PodCreationFailed"
	ReasonQuotaExceeded       Reason = "QuotaExceeded"
	ReasonUnschedulable       Reason = "Unschedulable"
	ReasonImagePullFailed     Reason = "ImagePullFailed"
	ReasonRelabelFailed       Reason = "RelabelFailed"
)

// Reasons why a function does not load, or stops running.
const (
	ReasonInvalidSource       Reason = "InvalidSource"
	ReasonSyntaxError         Reason = "SyntaxError"
	ReasonHandlerNotFound     Reason = "HandlerNotFound"
	ReasonModuleNotFound      Reason = "ModuleNotFound"
	ReasonProtocolMismatch    Reason = "ProtocolMismatch"
	ReasonLoadFailed          Reason = "LoadFailed"
	ReasonLoadTimeout         Reason = "LoadTimeout"
	ReasonLoadInterrupted     Reason = "LoadInterrupted"
	ReasonRuntimeExited       Reason = "RuntimeExited"
	ReasonCrashLoop           Reason = "CrashLoop"
	ReasonVolumeFull          Reason = "VolumeFull"
	ReasonInstanceUnreachable Reason = "InstanceUnreachable"
)

// Reasons why a Route is not served.
const (
	ReasonInvalidRoute     Reason = "InvalidRoute"
	ReasonRouteConflict    Reason = "RouteConflict"
	ReasonFunctionNotFound Reason = "FunctionNotFound"
)

// ReasonOverBudget is for what a namespace asks of a shared component beyond its share.
const ReasonOverBudget Reason = "OverBudget"

// Reasons that come from a Policy.
const (
	ReasonPolicyViolation Reason = "PolicyViolation"
	ReasonInvalidPolicy   Reason = "InvalidPolicy"
)

// Reasons why one call fails.
const (
	ReasonRouteNotFound      Reason = "RouteNotFound"
	ReasonMethodNotAllowed   Reason = "MethodNotAllowed"
	ReasonPathRefused        Reason = "PathRefused"
	ReasonBadRequest         Reason = "BadRequest"
	ReasonHeadersTooLarge    Reason = "HeadersTooLarge"
	ReasonBodyTooLarge       Reason = "BodyTooLarge"
	ReasonClientTimeout      Reason = "ClientTimeout"
	ReasonQueueFull          Reason = "QueueFull"
	ReasonAtCapacity         Reason = "AtCapacity"
	ReasonPoolctlUnavailable Reason = "PoolctlUnavailable"
	ReasonTimeout            Reason = "Timeout"
	ReasonInstanceLost       Reason = "InstanceLost"
	ReasonFallbackFailed     Reason = "FallbackFailed"
	ReasonFallbackLoop       Reason = "FallbackLoop"
	ReasonFunctionError      Reason = "FunctionError"
)
