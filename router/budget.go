package router

import (
	"math"
	"runtime/debug"

	"simmer.dev/simmer/router/internal/memory"
)

const (
	// assumedMemory is for a router that is given no limit.
	assumedMemory = 1 << 30
	// The parts of its memory that a router gives to calls, and to connections between
	// calls. The rest is for what it knows of the cluster, and for garbage.
	callsDivisor, connectionsDivisor = 2, 6
)

// budgets divides the Go runtime's memory limit, which follows the container's.
func budgets(config Config) (*memory.Calls, *memory.Connections) {
	limit := debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		limit = assumedMemory
	}
	return memory.NewCalls(limit / callsDivisor), memory.NewConnections(limit/connectionsDivisor, int64(maxHeadBytes(config)))
}

// maxHeadBytes is how much of a head a server reads. The handler enforces the limit itself, with a proper error.
func maxHeadBytes(config Config) int { return 2 * config.MaxHeaderBytes }
