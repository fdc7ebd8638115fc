package pool

import (
	"context"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/krm/internal/templates"
)

const (
	// A pod that takes no calls is replaced after startLimit, which allows for
	// pulling its image, or after outageLimit if it once did.
	startLimit  = 5 * time.Minute
	outageLimit = 15 * time.Second
	// probePause is the least time between two tries at a wrapper that has failed.
	probePause = 200 * time.Millisecond
)

type pod struct {
	*corev1.Pod
	backend *backend
	// stopProbe is set while a goroutine waits for the wrapper.
	stopProbe context.CancelFunc
	// instance is its ID in the slot table, while it takes calls. Each grant has a new one.
	instance string
	grants   int
	// downSince is when it was first seen, or last took calls.
	downSince time.Time
	heldUntil time.Time
	// superseded says that it was here, with another template, when the current one came.
	// Any other such pod is the work of a runner that has not caught up, or is ahead.
	superseded bool
	// A retiring pod is deleted when its calls have ended.
	retiring, deleted bool
	retryRemoval      time.Time
}

func (pd *pod) serving() bool { return pd.instance != "" }

func (pd *pod) rank() int {
	switch {
	case pd.serving():
		return 2
	case isReady(pd.Pod):
		return 1
	default:
		return 0
	}
}

func (p *Pool) current(pd *pod) bool {
	return p.template == nil || pd.Annotations[templates.AnnotationVersion] == p.template.PodVersion
}

func (p *Pool) observe(object *corev1.Pod) {
	image, ok := templates.ImageOf(object)
	if !ok {
		return
	}
	f := p.ensureFunction(image)
	pd := f.pods[object.UID]
	if pd == nil {
		pd = &pod{downSince: p.now}
		f.pods[object.UID] = pd
	}
	if pd.Pod == nil || pd.Annotations[annotationReclaimAfter] != object.Annotations[annotationReclaimAfter] {
		// An earlier runner may have had a far longer idle timeout.
		pd.heldUntil = time.Unix(min(heldUntil(object), p.now.Add(p.holdPeriod()).Unix()), 0)
	}
	pd.Pod = object
	if pd.backend != nil {
		pd.backend.pod.Store(object)
	}
	pd.deleted = pd.deleted || object.DeletionTimestamp != nil
}

func (p *Pool) forget(f *function, pd *pod) {
	p.disconnect(f, pd)
	delete(f.pods, pd.UID)
}

// syncPod starts and stops a pod's calls as its state changes, and gives up on one that will take none.
func (p *Pool) syncPod(ctx context.Context, f *function, pd *pod) {
	if pd.backend != nil && pd.backend.ip != pd.Status.PodIP && pd.Status.PodIP != "" {
		p.disconnect(f, pd)
	}
	if pd.deleted || pd.retiring || !isReady(pd.Pod) {
		p.withdraw(f, pd)
	} else if !pd.serving() && pd.stopProbe == nil {
		p.probe(ctx, f, pd)
	}

	if pd.deleted || pd.retiring || pd.serving() {
		return
	}
	deadline := pd.downSince.Add(startLimit)
	if pd.grants > 0 {
		deadline = pd.downSince.Add(outageLimit)
	}
	p.wakeAt(deadline)
	switch failure := failureOf(pd.Pod); {
	case pd.grants > 0 && (failure != "" || p.reached(deadline)):
		// It did start, so its successor may too.
		p.suspectNode(pd)
		p.retire(ctx, f, pd, "it has stopped serving: it "+progress(pd))
	case failure != "":
		p.retire(ctx, f, pd, "it "+failure)
		p.fail(ctx, f, "pod "+pd.Name+" "+failure)
	case p.reached(deadline):
		p.retire(ctx, f, pd, "it did not start in time")
		p.fail(ctx, f, fmt.Sprintf("after %s, pod %s %s", startLimit, pd.Name, progress(pd)))
	}
}

// probe grants the pod's slots once its wrapper answers. Ready does not say so
// much, since a template need have no readiness probe.
func (p *Pool) probe(ctx context.Context, f *function, pd *pod) {
	if pd.backend == nil {
		conn, err := p.config.Connect(pd.Status.PodIP)
		if err != nil {
			p.retire(ctx, f, pd, err.Error())
			p.fail(ctx, f, fmt.Sprintf("connect to pod %s: %v", pd.Name, err))
			return
		}
		pd.backend = &backend{conn: conn, ip: pd.Status.PodIP}
		pd.backend.pod.Store(pd.Pod)
	}
	ctx, pd.stopProbe = context.WithCancel(ctx)
	conn, wait := pd.backend.conn, probePause
	if pd.grants == 0 {
		wait = 0
	}
	go func() {
		for pause.For(ctx, wait) && conn.AwaitServing(ctx) != nil {
			wait = probePause
		}
		p.post(func() {
			if ctx.Err() == nil && !pd.deleted {
				p.grant(f, pd)
			}
		})
	}()
}

func (p *Pool) grant(f *function, pd *pod) {
	pd.endProbe()
	pd.grants++
	pd.instance = fmt.Sprintf("%s/%d", pd.UID, pd.grants)
	if p.current(pd) {
		f.failure = ""
	}
	p.granting = pd.backend
	p.allot(&rpc.Allotment{FunctionUid: f.id, Grants: []*rpc.Grant{{
		Instance: &rpc.Instance{Id: pd.instance}, Slots: int32(p.config.Limits.Concurrency),
	}}})
}

// withdraw stops new calls to a pod.
func (p *Pool) withdraw(f *function, pd *pod) {
	pd.endProbe()
	if pd.serving() {
		p.allot(&rpc.Allotment{FunctionUid: f.id, Withdraw: []string{pd.instance}})
		pd.instance, pd.downSince = "", p.now
	}
}

func (p *Pool) allot(allotment *rpc.Allotment) {
	allotment.Limit = math.MaxInt32 // There is no other router to share with.
	p.table.Apply(&rpc.Update{Functions: []*rpc.Allotment{allotment}})
}

// withdrawFaulty has the pods that failed a call probed again.
func (p *Pool) withdrawFaulty(f *function, holdings []*rpc.Holding) {
	for _, holding := range holdings {
		for _, pd := range f.pods {
			if holding.GetFault() != rpc.Fault_FAULT_NONE && holding.GetInstanceId() == pd.instance {
				p.withdraw(f, pd)
			}
		}
	}
}

func (p *Pool) disconnect(f *function, pd *pod) {
	p.withdraw(f, pd)
	if pd.backend != nil {
		pd.backend.closed.Store(true)
		pd.backend.conn.Close()
		pd.backend = nil
	}
}

func (pd *pod) endProbe() {
	if pd.stopProbe != nil {
		pd.stopProbe()
		pd.stopProbe = nil
	}
}
