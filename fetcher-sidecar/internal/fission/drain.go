package fission

import (
	"net/http"
	"time"

	"simmer.dev/simmer/internal/x/backoff"
	"simmer.dev/simmer/internal/x/pause"
)

// Most callers leave at once. A call that lasts is checked less often, since the tables are costly to read.
var drainPauses = backoff.Exponential{Initial: 50 * time.Millisecond, Max: time.Second}

// Drain answers once no other host has a connection to the runtime. As the
// runtime's preStop hook it holds back SIGTERM, on which Fission's runtimes drop
// their calls, until routers have closed their connections.
func (r *Runtime) Drain(w http.ResponseWriter, req *http.Request) {
	r.drain(w, req, socketTables)
}

func (r *Runtime) drain(w http.ResponseWriter, req *http.Request, tables []string) {
	// The kernel's list can skip a socket while it changes, so once is not proof.
	for quiet, waits := 0, 0; ; {
		busy, err := anySocket(tables, r.isCaller)
		if err != nil {
			http.Error(w, "cannot list the runtime's connections: "+err.Error(), http.StatusInternalServerError)
			return
		}
		if busy {
			quiet, waits = 0, waits+1
		} else {
			quiet, waits = quiet+1, 0
		}
		if quiet == 2 {
			return
		}
		if !pause.For(req.Context(), drainPauses.Delay(waits)) {
			return
		}
	}
}

func (r *Runtime) isCaller(s socket) bool {
	peer := s.remote.Addr()
	return s.state == stateEstablished && s.local.Port() == r.address.Port() && !peer.IsLoopback() && peer != s.local.Addr()
}
