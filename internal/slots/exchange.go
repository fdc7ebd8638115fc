package slots

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

// Urgent receives when TakeReport should be called without delay.
func (t *Table[B]) Urgent() <-chan struct{} { return t.urgent }

// TakeSnapshot returns the first report of a stream. No update from an earlier
// stream may be applied after it.
func (t *Table[B]) TakeSnapshot() []*rpc.Demand {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed = nil
	demands := make([]*rpc.Demand, 0, len(t.functions))
	inOrder := func(a, b *function[B]) int { return cmp.Or(cmp.Compare(a.uid, b.uid), cmp.Compare(a.kind, b.kind)) }
	for _, f := range slices.SortedFunc(maps.Values(t.functions), inOrder) {
		f.withdrawn = nil
		var holdings []*rpc.Holding
		for _, in := range f.instances {
			holdings = append(holdings, &rpc.Holding{
				InstanceId: in.GetId(), Held: int32(in.held), Closed: in.closed, Fault: in.fault,
				Address: in.GetAddress(), Revision: in.GetRevision(),
			})
		}
		demands = append(demands, t.flush(f, holdings))
	}
	return demands
}

// TakeReport returns what has changed since the last report.
func (t *Table[B]) TakeReport() []*rpc.Demand {
	t.mu.Lock()
	defer t.mu.Unlock()
	var demands []*rpc.Demand
	for _, f := range t.changed {
		var holdings []*rpc.Holding
		for _, in := range f.instances {
			answered := in.answered.Swap(0)
			if answered > 0 || in.returned > 0 || in.fault != rpc.Fault_FAULT_NONE {
				holdings = append(holdings, &rpc.Holding{
					InstanceId: in.GetId(), Returned: int32(in.returned), Fault: in.fault, Answered: answered,
				})
			}
		}
		demands = append(demands, t.flush(f, holdings))
	}
	t.changed = nil
	return demands
}

// flush builds f's report, and forgets what there is no more to say about.
func (t *Table[B]) flush(f *function[B], holdings []*rpc.Holding) *rpc.Demand {
	demand := &rpc.Demand{
		FunctionUid: f.uid,
		Kind:        f.kind,
		Active:      int32(f.active()),
		Peak:        int32(f.peak),
		Waiting:     int32(f.waiting.Len()),
		Holdings:    holdings,
		Withdrawn:   f.withdrawn,
	}
	if f.waiting.Len() > 0 {
		demand.StalledFor = durationpb.New(t.config.Now().Sub(f.stalledSince))
		demand.Caller = f.caller()
	}
	f.changed, f.peak, f.withdrawn = false, f.active(), nil
	f.instances = slices.DeleteFunc(f.instances, func(in *instance[B]) bool {
		in.returned, in.fault = 0, rpc.Fault_FAULT_NONE
		gone := in.closed && in.held == 0
		if gone {
			t.unindex(f, in.GetId())
		}
		return gone
	})
	if len(f.instances) == 0 && f.waiting.Len() == 0 {
		delete(t.functions, f.key)
	}
	return demand
}

func (t *Table[B]) unindex(f *function[B], id string) {
	t.byInstance[id] = slices.DeleteFunc(t.byInstance[id], func(other *function[B]) bool { return other == f })
	if len(t.byInstance[id]) == 0 {
		delete(t.byInstance, id)
	}
}

// Apply carries out an update from poolctl.
func (t *Table[B]) Apply(update *rpc.Update) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.connected, t.grantsConnections = true, update.GetGrantsConnections()
	for _, allotment := range update.GetFunctions() {
		f := t.ensureFunction(key{allotment.GetFunctionUid(), allotment.GetKind()})
		f.limit, f.contended, f.notice = int(allotment.GetLimit()), allotment.GetContended(), allotment.GetNotice()
		for _, grant := range allotment.GetGrants() {
			t.accept(f, grant)
		}
		for _, id := range allotment.GetWithdraw() {
			if in := f.instance(id); in != nil {
				in.withdrawn = true
				in.close()
			}
			f.withdrawn = append(f.withdrawn, id)
		}
		// Dispatch comes first, so that a slot is used at least once each time it moves.
		waiting := f.waiting.Len()
		t.dispatch(f)
		f.trim()
		if allotment.GetUseCallSlots() {
			t.useCallSlots(f)
		}
		if f.notice.GetRefuse() {
			f.refuse(&Refusal{api.Reason(f.notice.GetReason()), f.notice.GetMessage()})
		}
		// A cold start sends every router an update, and answers that say nothing
		// would compete with the call that waits for it.
		returning := slices.ContainsFunc(f.instances, func(in *instance[B]) bool { return in.returned > 0 })
		t.markChanged(f, returning || len(f.withdrawn) > 0 || f.waiting.Len() != waiting)
	}
}

func (t *Table[B]) accept(f *function[B], grant *rpc.Grant) {
	in := f.instance(grant.GetInstance().GetId())
	if in == nil {
		in = &instance[B]{Instance: grant.GetInstance(), backend: t.config.Open(grant.GetInstance())}
		f.instances = append(f.instances, in)
		t.byInstance[in.GetId()] = append(t.byInstance[in.GetId()], f)
	}
	if in.withdrawn {
		in.closed, in.withdrawn, in.backend = false, false, t.config.Open(grant.GetInstance())
	}
	in.held += int(grant.GetSlots())
	if in.closed {
		in.close()
	}
}

// Disconnect says that the stream has ended. The table keeps the slots that it
// holds, whatever limit it was last given, since nobody is there to pass them on.
func (t *Table[B]) Disconnect() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.connected = false
	for _, f := range t.functions {
		f.limit, f.contended, f.notice = 0, false, nil
		for _, in := range f.instances {
			f.limit += in.held
		}
	}
}
