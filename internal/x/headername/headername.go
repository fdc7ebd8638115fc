// Package headername compares the names of header fields as a function may read
// them. WSGI and CGI ignore case and take "_" for "-", so a filter that told those
// apart would let X_Simmer_Trigger pass for X-Simmer-Trigger.
package headername

import (
	"slices"
	"strings"
)

// The starts of the names that only a platform may set.
const (
	Simmer  = "X-Simmer-"
	Fission = "X-Fission-"
	// Kubernetes is how functions written for Fission know a watch's event.
	Kubernetes = "X-Kubernetes-"
)

// HasPrefix reports whether name starts with one of prefixes, which are spelt with "-".
func HasPrefix(name string, prefixes ...string) bool {
	name = strings.ReplaceAll(name, "_", "-")
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		return len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix)
	})
}
