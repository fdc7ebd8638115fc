package api

// HeaderAttempt tells a function which attempt at an event or an async call it runs, from 1.
const HeaderAttempt = "X-Simmer-Attempt"

// Reasons why an async call is refused, or given up.
const (
	ReasonBacklogFull     Reason = "BacklogFull"
	ReasonDeadLettered    Reason = "DeadLettered"
	ReasonDeadLettersFull Reason = "DeadLettersFull"
)
