package wrap

import (
	"cmp"
	"io"
	"slices"
	"sync"
	"time"

	"simmer.dev/simmer/internal/x/process"
	"simmer.dev/simmer/krm/internal/wire"
)

// samplePeriod is too short for a program to fill much of a pod's memory.
const samplePeriod = 25 * time.Millisecond

// A MemoryMonitor keeps the wire.LargestCall in a file. It is safe for concurrent use.
type MemoryMonitor struct {
	file io.WriterAt

	mu       sync.Mutex // guards the rest
	running  []*runningCall
	sampling bool
	written  wire.LargestCall
}

type runningCall struct {
	id    string
	pid   int
	bytes int64
}

// NewMemoryMonitor takes the container's termination message.
func NewMemoryMonitor(file io.WriterAt) *MemoryMonitor { return &MemoryMonitor{file: file} }

// watch follows a call's program until done is called.
func (m *MemoryMonitor) watch(id string, pid int) (done func()) {
	call := &runningCall{id: cmp.Or(id, "unnamed"), pid: pid}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running = append(m.running, call)
	m.record()
	if !m.sampling {
		m.sampling = true
		time.AfterFunc(samplePeriod, m.sample)
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.running = slices.DeleteFunc(m.running, func(c *runningCall) bool { return c == call })
		m.record()
	}
}

// sample repeats itself for as long as calls run.
func (m *MemoryMonitor) sample() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sampling = len(m.running) > 0
	if !m.sampling {
		return
	}
	var programs []int
	for _, call := range m.running {
		programs = append(programs, call.pid)
	}
	held := process.Memory(programs)
	for _, call := range m.running {
		call.bytes = held[call.pid]
	}
	m.record()
	time.AfterFunc(samplePeriod, m.sample)
}

// record leaves the last call's name once none runs, since that call is not lost with the container.
func (m *MemoryMonitor) record() {
	if len(m.running) == 0 {
		return
	}
	call := slices.MaxFunc(m.running, func(a, b *runningCall) int { return cmp.Compare(a.bytes, b.bytes) })
	if largest := (wire.LargestCall{ID: call.id, MiB: call.bytes >> 20}); largest != m.written {
		m.written = largest
		_, _ = m.file.WriteAt([]byte(largest.String()), 0) // A call does not fail for want of this.
	}
}
