package pool

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

// expired is when a pod that is not needed has surely gone.
const expired = ttl + ttl/10 + 2*tick

func (w *world) answers(p *Pool, takes time.Duration, want string) {
	w.t.Helper()
	if got, err := call(w.t.Context(), p, takes); err != nil || want != "" && got != want {
		w.t.Errorf("got %q and %v, want an answer from %q", got, err, want)
	}
}

func (w *world) refuses(p *Pool, code codes.Code, words string) {
	w.t.Helper()
	if _, err := call(w.t.Context(), p, 0); status.Code(err) != code || !strings.Contains(err.Error(), words) {
		w.t.Errorf("got %v, want %s with %q", err, code, words)
	}
}

func TestPodsGrowWithLoadAndShrinkToTheMinimum(t *testing.T) {
	inWorld(t, func(w *world) {
		p, _ := w.runner(Warm{image, 1})
		w.after(time.Hour, "pod-1")
		var calls sync.WaitGroup
		for range 22 {
			calls.Go(func() { w.answers(p, 5*time.Second, "") })
		}
		w.after(time.Second, "pod-1", "pod-2", "pod-3")
		w.refuses(p, codes.ResourceExhausted, "20 calls already wait")
		calls.Wait()
		w.do(func() {
			if diff := cmp.Diff(map[string]int{"pod-1": 2, "pod-2": 2, "pod-3": 2}, w.peak); diff != "" {
				t.Errorf("calls at once (-want +got):\n%s", diff)
			}
		})
		w.after(ttl-time.Minute, "pod-1", "pod-2", "pod-3")
		w.after(expired, "pod-1")
	})
}

func TestIdleTimeCountsFromTheEndOfACall(t *testing.T) {
	inWorld(t, func(w *world) {
		p, _ := w.runner()
		w.answers(p, 3*ttl, "pod-1")
		w.after(ttl-time.Second, "pod-1")
		w.after(expired - ttl + time.Second)
	})
}

func TestCallerWhoLeavesTheQueueLeavesNothingBehind(t *testing.T) {
	inWorld(t, func(w *world) {
		p, _ := w.runner()
		ctx, cancel := context.WithTimeout(w.t.Context(), startTime/2)
		defer cancel()
		if _, err := call(ctx, p, 0); status.Code(err) != codes.DeadlineExceeded {
			t.Errorf("got %v", err)
		}
		w.after(expired)
	})
}

func TestPodThatCannotStartIsExplained(t *testing.T) {
	inWorld(t, func(w *world) {
		p, _ := w.runner()
		w.do(func() { w.refusal = errors.New("exceeded quota") })
		w.refuses(p, codes.Unknown, "exceeded quota")
		w.do(func() {
			w.refusal, w.start = nil, func(status *corev1.PodStatus) {
				waiting := &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "no route"}
				status.ContainerStatuses = []corev1.ContainerStatus{{Name: "function", State: corev1.ContainerState{Waiting: waiting}}}
			}
		})
		w.refuses(p, codes.Unknown, "ErrImagePull: no route")
		w.after(time.Minute)
		w.do(func() {
			w.start = func(status *corev1.PodStatus) {
				status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no node fits"}}
			}
		})
		w.refuses(p, codes.DeadlineExceeded, "is not scheduled: no node fits")
		w.do(func() { w.start = becomeReady })
		w.after(startLimit)
		w.answers(p, 0, "pod-3")
	})
}

func TestCallMovesOnFromALostPod(t *testing.T) {
	inWorld(t, func(w *world) {
		p, _ := w.runner()
		w.answers(p, 0, "pod-1")
		w.do(func() { w.dead["pod-1"] = true })
		time.AfterFunc(5*time.Second, func() { w.do(func() { clear(w.dead) }) })
		w.answers(p, 0, "pod-1")
		w.do(func() { w.dead["pod-1"] = true })
		w.answers(p, 0, "pod-2")
		w.after(time.Minute, "pod-2")
	})
}

func TestNewTemplateRollsPodsWithoutAGap(t *testing.T) {
	inWorld(t, func(w *world) {
		p, _ := w.runner()
		w.answers(p, 0, "pod-1")
		w.do(func() { w.refusal = errors.New("exceeded quota") })
		w.setTemplate("second")
		w.after(time.Minute, "pod-1")
		w.answers(p, 0, "pod-1")

		var long sync.WaitGroup
		long.Go(func() { w.answers(p, 2*time.Minute, "pod-1") })
		w.do(func() { w.refusal = nil })
		w.after(time.Minute, "pod-1", "pod-2")
		w.answers(p, 0, "pod-2")
		long.Wait()
		w.after(2*tick, "pod-2")
	})
}

func TestNextRunnerAdoptsThePods(t *testing.T) {
	inWorld(t, func(w *world) {
		p, stop := w.runner()
		w.answers(p, 0, "pod-1")
		stop()
		w.after(time.Hour, "pod-1")
		p, stop = w.runner()
		w.after(ttl/2, "pod-1")
		w.answers(p, 0, "pod-1")
		stop()
		w.runner()
		w.after(expired)
	})
}

func TestRunnersSharePodsAndKeepEachOthers(t *testing.T) {
	inWorld(t, func(w *world) {
		busy, _ := w.runner()
		idle, _ := w.runner()
		var both sync.WaitGroup
		both.Go(func() { w.answers(idle, 0, "pod-1") })
		for range 10 {
			w.answers(busy, ttl/2, "pod-1")
		}
		both.Wait()
		w.after(expired)
	})
}

func TestServicesFollowThePods(t *testing.T) {
	inWorld(t, func(w *world) {
		services := fake.NewClientset(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "fn", Name: "foreign"}}).CoreV1().Services("fn")
		expect := func(want int) {
			t.Helper()
			if list, err := services.List(w.t.Context(), metav1.ListOptions{}); err != nil || len(list.Items) != want {
				t.Errorf("got %v and %v, want %d Services", list, err, want)
			}
		}
		p, _ := w.runner()
		go p.KeepServices(w.t.Context(), services, time.Minute)
		w.answers(p, time.Second, "pod-1")
		expect(2)
		if err := services.Delete(w.t.Context(), image.ID(), metav1.DeleteOptions{}); err != nil {
			t.Error(err)
		}
		w.after(2*time.Minute, "pod-1")
		expect(2)
		w.after(expired)
		expect(1)
	})
}
