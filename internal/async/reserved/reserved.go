// Package reserved has the names that async calls take on a NATS server, and that no
// Trigger may use. It is apart from package async so that a check links no NATS client.
package reserved

import "strings"

// A namespace's own stream has one of the streams' names, "_", and the namespace.
const (
	CallStream    = "simmer-async"
	DeadStream    = "simmer-dead"
	SubjectPrefix = "simmer.async."
)

// IsStream reports whether a stream is one of those that hold async calls.
func IsStream(name string) bool {
	shared, _, _ := strings.Cut(name, "_")
	return strings.EqualFold(shared, CallStream) || strings.EqualFold(shared, DeadStream)
}
