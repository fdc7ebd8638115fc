package proxy

import (
	"simmer.dev/simmer/api"
	"simmer.dev/simmer/router/internal/memory"
)

var overBudget = &failure{api.ReasonOverBudget,
	"the calls of this caller, or to this namespace, fill their share of the router's memory; make fewer at once, or add routers"}

// reserve counts the call against a namespace and its client. It comes before anything for which a call may wait.
func (c *call) reserve(namespace string) *failure {
	if !c.reservation.Admit(c.Memory, namespace, c.client) || c.wantsWebSocket() && !c.reservation.Grow(memory.TunnelBytes) {
		return overBudget
	}
	return nil
}

// ReserveHead implements upstream.Budget.
func (c *call) ReserveHead(bytes, fields int) bool {
	return c.reservation.GrowHeaders(int64(bytes + fields*memory.FieldBytes))
}
