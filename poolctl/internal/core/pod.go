package core

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

// Pod is what the core needs of a labelled pod.
type Pod struct {
	UID     types.UID
	Name    string
	Pool    PoolKey
	Created time.Time
	// Template identifies the Deployment's template that made it, if one did.
	Template string
	Node     string
	IP       string

	// Reachable is true if it has a fetcher to connect to.
	Reachable bool
	Ready     bool
	// Terminating is true once it is being deleted, and Finished once it has stopped for good.
	Terminating, Finished bool
	Relabelled            bool
	RelabelFirst          bool
	// Restarts holds the restart count of each container that has restarted.
	Restarts map[string]int32
	// Exits holds how each of those containers last ended.
	Exits map[string]Exit
	// Problem says why it cannot become a spare, if that is known.
	Problem *Problem
	// Eviction is set if the kubelet has stopped it for the disk space that it used.
	Eviction *Problem
}

// A pod's state only moves down this list, except between unusable and spare.
type podState int

const (
	// unknown: its fetcher has not spoken, so it may be anything.
	unknown podState = iota
	unusable
	spare
	loading
	serving
	draining
	deleting
)

type pod struct {
	Pod
	pool  *pool
	state podState

	// awaited is true while its pool waits for the first word from its fetcher.
	awaited   bool
	connected bool
	// lost is true if the last attempt to connect to its fetcher has failed.
	lost bool
	// unhealthySince is when it was first both out of reach and not Ready.
	unhealthySince time.Time
	runtime        *rpc.Runtime

	function *function
	claim    *rpc.Claim
	// inherited instances were claimed by an earlier leader, whose grants only
	// the routers remember.
	inherited bool
	surge     bool
	claimedAt time.Time
	loadedAt  time.Time
	granted   map[holder]*grantedSlots
	// coldStart is set while a claim of this leader's loads.
	coldStart *ColdStart
	// config is what its claim gave it, unless that was another leader's claim.
	config          *rpc.Config
	inheritedConfig bool

	// postmortem is set once it has failed. examined is true once that has the
	// output, exitNoted once it has the exit code, and evictionNoted once it has the eviction.
	postmortem                           *Postmortem
	outputRead, exitNoted, evictionNoted bool

	// answered counts its answers, up to provenCalls. provenAt is when it will have shown
	// that it works, and is zero before its first answer and once it has.
	answered int
	provenAt time.Time

	// relabelAt is zero once the relabel has been asked for.
	relabelAt time.Time
	// inBurst is true if its function had several calls at once before the relabel.
	inBurst bool
	// large is true if its code takes long to unpack.
	large bool
	// evictAt is set on a pod that could not be relabelled.
	evictAt time.Time
	// retiring is true while its loader is being asked whether it is idle.
	retiring  bool
	keepUntil time.Time
	// fault is why a router first gave it up, and faultedAt when.
	fault     rpc.Fault
	faultedAt time.Time
	// drainBy is when a draining pod is deleted even if calls still run. It is
	// zero for a pod that is merely surplus.
	drainBy time.Time
}

// open reports whether routers may be sending p calls with the core's consent.
func (p *pod) open() bool {
	return p.state == serving || p.state == unknown && p.function != nil
}

// stale reports whether p's pool has moved on to another template.
func (p *pod) stale() bool {
	return p.Template != "" && len(p.pool.Templates) > 0 && !slices.Contains(p.pool.Templates, p.Template)
}

func olderFirst(a, b *pod) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.UID, b.UID))
}

// SetPod records a pod's current state.
func (c *Core) SetPod(next Pod) {
	c.now = c.clock()
	p := c.pods[next.UID]
	if p == nil {
		p = &pod{Pod: next, granted: map[holder]*grantedSlots{}, pool: c.pool(next.Pool)}
		c.pods[next.UID] = p
		p.pool.pods[p] = true
		if c.started.IsZero() && next.Reachable {
			p.awaited = true
			p.pool.awaited++
		}
	}
	if next.Pool != p.Pool {
		p.pool.remove(p)
		c.stopAwaiting(p)
		c.dirtyPools.add(p.pool)
		p.pool = c.pool(next.Pool)
		p.pool.pods[p] = true
	}
	p.Pod = next
	if !next.Reachable || next.Terminating {
		c.stopAwaiting(p)
	}
	c.noteEviction(p)
	switch {
	case next.Terminating:
		p.state = deleting
	case next.Finished && (next.Relabelled || p.function != nil):
		c.deleteNow(p)
	case next.Relabelled && p.function == nil && p.state != unknown:
		// Its claim never came: a leader stopped between relabel and load.
		c.deleteNow(p)
	case p.claim != nil && next.Restarts[p.runtime.GetContainer()] > p.claim.GetRuntimeRestarts():
		c.fail(p, Problem{Reason: api.ReasonRuntimeExited, Summary: runtimeExited})
	}
	c.noteExit(p)
	c.updateLinkTimers(p)
	c.markDirty(p)
}

// RemovePod says that a pod is gone, or has lost its pool's label.
func (c *Core) RemovePod(uid types.UID) {
	p := c.pods[uid]
	if p == nil {
		return
	}
	if p.postmortem != nil && !p.outputRead {
		c.OutputRead(uid, "", errors.New("the pod was gone too soon"))
	}
	if p.function != nil || p.Relabelled {
		c.deleteNow(p)
	}
	c.stopAwaiting(p)
	c.detach(p)
	c.markDirty(p)
	p.pool.remove(p)
	c.podAlarms.cancel(p)
	delete(c.pods, uid)
}

// SetCordoned records whether a node is cordoned.
func (c *Core) SetCordoned(node string, cordoned bool) {
	if c.cordoned[node] == cordoned {
		return
	}
	if cordoned {
		c.cordoned[node] = true
	} else {
		delete(c.cordoned, node)
	}
	for _, p := range c.pods {
		if p.Node == node {
			c.reindex(p)
		}
	}
}

// markDirty has whatever depends on p planned again.
func (c *Core) markDirty(p *pod) {
	c.reindex(p)
	if p.function != nil {
		c.dirtyFunctions.add(p.function)
	}
	c.dirtyPools.add(p.pool)
}

func (c *Core) stopAwaiting(p *pod) {
	if !p.awaited {
		return
	}
	p.awaited = false
	// Before the first Plan every function is still to be planned, and pods that
	// answer as fast as they are listed would bring the count to zero each time.
	p.pool.awaited--
	if p.pool.awaited == 0 && !c.started.IsZero() {
		c.replan(p.pool.functions)
	}
}

func (c *Core) replan(functions map[*function]bool) {
	for _, f := range sortedFunctions(functions) {
		c.dirtyFunctions.add(f)
	}
}

func (c *Core) attach(p *pod, f *function) {
	if p.function == f {
		return
	}
	c.detach(p)
	p.function = f
	f.instances = append(f.instances, p)
	c.reindex(p)
	c.dirtyFunctions.add(f)
}

// detach takes p from its function, and tells the routers that knew it.
func (c *Core) detach(p *pod) {
	f := p.function
	if f == nil {
		return
	}
	for r, h := range p.granted {
		if r.connected && !h.withdrawing {
			s := f.ensureDemand(r)
			s.withdraw = append(s.withdraw, string(p.UID))
		}
	}
	clear(p.granted)
	// A copy, because a caller may be ranging over the old slice.
	f.instances = slices.DeleteFunc(slices.Clone(f.instances), func(other *pod) bool { return other == p })
	p.function = nil
	c.dirtyFunctions.add(f)
}

// deleteNow deletes p without waiting for routers. Its runtime still gets the
// pod's grace period in which to finish calls.
func (c *Core) deleteNow(p *pod) {
	if p.state != deleting {
		p.state = deleting
		c.do(Delete{Pod: p.Pod})
		c.markDirty(p)
	}
}
