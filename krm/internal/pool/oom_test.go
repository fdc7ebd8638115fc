package pool

import (
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/krm/internal/wire"
)

func TestOnlyTheCallThatUsedUpTheMemoryIsNotRunAgain(t *testing.T) {
	// A call is known by how long it takes.
	const large, small = 20 * time.Second, 21 * time.Second
	for name, test := range map[string]struct {
		// reason is empty if the kubelet says nothing, and mib is 0 if the wrapper names no call.
		reason                 string
		mib                    int64
		restarted              bool
		largeFails, smallFails string
	}{
		"killed for memory":         {reason: "OOMKilled", mib: 900, largeFails: "whose limit is 1Gi, and this call held 900 MiB"},
		"already restarted":         {reason: "OOMKilled", mib: 300, restarted: true, largeFails: "held 300 MiB"},
		"the runtime missed why":    {reason: "Error", mib: 900, largeFails: "held 900 MiB"},
		"the wrapper names no call": {reason: "OOMKilled", largeFails: "ran out of memory", smallFails: "ran out of memory"},
		"no call is large enough":   {reason: "OOMKilled", mib: 20, largeFails: "ran out of memory", smallFails: "ran out of memory"},
		"killed for another cause":  {reason: "Error", mib: 20},
		"only the connection broke": {},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				p, _ := w.runner()
				var calls sync.WaitGroup
				for takes, want := range map[time.Duration]string{large: test.largeFails, small: test.smallFails} {
					calls.Go(func() {
						_, err := call(w.t.Context(), p, takes)
						var runs int
						w.do(func() { runs = len(w.runs[takes.String()]) })
						if want == "" && (err != nil || runs != 2) {
							w.t.Errorf("the call of %s ran %d times and got %v, want it to succeed the second time", takes, runs, err)
						} else if want != "" && (runs != 1 || status.Code(err) != codes.Internal || !strings.Contains(err.Error(), want)) {
							w.t.Errorf("the call of %s ran %d times and got %v, want one run and %q", takes, runs, err, want)
						}
					})
				}
				w.after(2*startTime, "pod-1")
				ended := &corev1.ContainerStateTerminated{ContainerID: "first", ExitCode: 137, Reason: test.reason}
				w.do(func() {
					if test.mib > 0 {
						ended.Message = wire.LargestCall{ID: w.runs[large.String()][0], MiB: test.mib}.String()
					}
					close(w.cut)
					w.cut = make(chan struct{})
				})

				w.after(terminationWait/2, "pod-1")
				w.do(func() {
					for _, pod := range w.pods {
						switch container := &pod.Status.ContainerStatuses[0]; {
						case test.restarted:
							container.ContainerID, container.LastTerminationState.Terminated = "second", ended
						case test.reason != "":
							container.State.Terminated, pod.Status.Conditions = ended, nil
						}
						w.publish(pod)
					}
				})
				calls.Wait()
			})
		})
	}
}
