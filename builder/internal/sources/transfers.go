package sources

import (
	"errors"
	"sync"
)

// maxTransfers is how many of the workers may copy and look through one namespace's
// sources. Each can take many seconds, and the other workers stay free for others.
const maxTransfers = 2 // +limit=builder-namespace-transfers

var errBusy = errors.New("the namespace has as many transfers as it may")

// transfers counts those under way in each namespace. Its zero value is ready to use.
type transfers struct {
	mu      sync.Mutex
	running map[string]int
}

// begin returns errBusy rather than wait, which would hold a worker just the same.
func (t *transfers) begin(namespace string) (end func(), err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running[namespace] == maxTransfers {
		return nil, errBusy
	}
	if t.running == nil {
		t.running = map[string]int{}
	}
	t.running[namespace]++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.running[namespace]--
		if t.running[namespace] == 0 {
			delete(t.running, namespace)
		}
	}, nil
}
