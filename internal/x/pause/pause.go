// Package pause waits in a way that a context can cut short.
package pause

import (
	"context"
	"time"
)

// For waits for d, and reports whether ctx has yet to end.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
