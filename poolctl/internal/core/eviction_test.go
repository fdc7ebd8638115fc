package core

import (
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
)

func TestEvictionForAFullVolumeIsNamedWhoeverTellsFirst(t *testing.T) {
	eviction := &Problem{api.ReasonVolumeFull, "summary", "volume scratch"}
	for first, before := range map[string]func(*world, *simPod){
		"the kubelet": func(*world, *simPod) {},
		"the fetcher": (*world).killRuntime,
		"the runtime": func(w *world, p *simPod) {
			p.state = rpc.FetcherStatus_RETIRED
			w.announce(p)
		},
		"a router": func(w *world, p *simPod) {
			w.routers[0].table.Drop(string(p.UID), rpc.Fault_FAULT_GONE)
		},
	} {
		for where, evict := range map[string]func(*simPod){
			"the status": func(p *simPod) { p.Eviction = eviction },
			"an Event":   func(p *simPod) { p.evictionEvent = eviction },
		} {
			t.Run(first+", in "+where, func(t *testing.T) {
				w, f, p := loadedWorld(t)
				p.disturbed, p.running = true, 1 // which keeps the pod
				before(w, p)
				w.run(time.Second)
				p.Finished = true
				evict(p)
				w.publish(p)
				w.run(time.Second)
				w.expectMessage(f, api.ReasonVolumeFull, "volume scratch")
				if got := f.status.LastFailure; got.Pod != p.Name || got.Reason != api.ReasonVolumeFull || !strings.Contains(got.Message, "volume scratch") {
					t.Errorf("the last failure is %+v", got)
				}
				w.run(warningTTL)
				w.expectReason(f, api.ReasonReady)
			})
		}
	}
}

func TestEventsOfADeletedPodAreNotRead(t *testing.T) {
	w, _, p := loadedWorld(t)
	p.disturbed, p.running = true, 1
	w.deletePod(p.UID)
	w.run(time.Second)
	p.Finished = true
	w.publish(p)
	w.run(time.Second)
	if p.eventReads != 0 {
		t.Errorf("its Events were read %d times", p.eventReads)
	}
}
