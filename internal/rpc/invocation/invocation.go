// Package invocation is how a user proves to a router that RBAC lets them call a function.
//
// The API server's proxy tells a Service nothing about its caller. So the caller first
// creates an Invocation named by the digest of a random key, and then shows the key in a
// WebSocket handshake for /NAMESPACE. Reading the Invocation does not reveal the key.
// The WebSocket carries plain HTTP/1.1, since the proxy would otherwise drop the call's
// Authorization header and rewrite the answer's redirects and HTML.
package invocation

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HeaderKey carries the key in the handshake.
const HeaderKey = "X-Simmer-Invocation-Key"

// Lifetime is how long after its creation an Invocation lets calls start.
const Lifetime = 2 * time.Minute

// Name returns the name of the Invocation that key opens.
func Name(key string) string {
	digest := sha256.Sum256([]byte(key))
	return hex.EncodeToString(digest[:])
}

// Expiry returns when an Invocation stops being valid.
func Expiry(invocation metav1.Object) time.Time {
	return invocation.GetCreationTimestamp().Add(Lifetime)
}
