package api

// Reasons why a Trigger takes no events.
const (
	ReasonSuspended              Reason = "Suspended"
	ReasonInvalidTrigger         Reason = "InvalidTrigger"
	ReasonAPIServerUnavailable   Reason = "APIServerUnavailable"
	ReasonServiceAccountNotFound Reason = "ServiceAccountNotFound"
	ReasonKindNotFound           Reason = "KindNotFound"
	ReasonWatchForbidden         Reason = "WatchForbidden"
	ReasonWatchFailed            Reason = "WatchFailed"
	ReasonBrokerUnreachable      Reason = "BrokerUnreachable"
	ReasonBrokerRefused          Reason = "BrokerRefused"
	ReasonStreamNotFound         Reason = "StreamNotFound"
)

// Reasons why one event is not delivered.
const (
	ReasonRouterUnreachable Reason = "RouterUnreachable"
	ReasonFunctionRefused   Reason = "FunctionRefused"
	ReasonInterrupted       Reason = "Interrupted"
	ReasonTickSkipped       Reason = "TickSkipped"
	ReasonEventsMissed      Reason = "EventsMissed"
	ReasonResponseTooLarge  Reason = "ResponseTooLarge"
	ReasonPublishFailed     Reason = "PublishFailed"
	ReasonMessageKept       Reason = "MessageKept"
)
