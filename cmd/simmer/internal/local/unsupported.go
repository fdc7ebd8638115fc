//go:build !unix

package local

import (
	"context"
	"errors"
)

// Run fails, since the loaders need Unix's signals and sockets.
func Run(context.Context, Config) error {
	return errors.New("simmer run needs Linux or macOS; on Windows use it inside WSL, or use simmer dev with a cluster")
}

// Supervise is never started here.
func Supervise([]string) int { return 1 }
