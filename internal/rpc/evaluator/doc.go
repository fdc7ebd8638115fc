// Package evaluator is the gRPC contract through which Porch runs KRM functions.
// The wire format is Porch's.
package evaluator

// MaxMessageBytes is Porch's default limit on a request and on a response.
const MaxMessageBytes = 6 << 20
