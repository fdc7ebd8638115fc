package pool

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/krm/internal/images"
)

func TestNewImageTakesTheRoomOfTheLongestIdleOrIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		p, _ := w.runner(Warm{image, 1})
		run := func(name string, takes time.Duration) error {
			other := images.Image{Name: name, Pinned: fmt.Sprintf("registry.example/%s@sha256:1", name), Command: []string{"fn"}}
			_, err := p.Evaluate(w.t.Context(), other, &evaluator.EvaluateFunctionRequest{Image: name, ResourceList: []byte(takes.String())})
			return err
		}
		succeeds := func(name string, takes time.Duration) {
			if err := run(name, takes); err != nil {
				w.t.Errorf("%s: %v", name, err)
			}
		}
		w.after(time.Minute, "pod-1")
		succeeds("a", 0)
		succeeds("b", 0)
		w.after(time.Minute, "pod-1", "pod-2", "pod-3")
		succeeds("a", 0)
		w.after(time.Minute, "pod-1", "pod-2", "pod-3")
		succeeds("c", 0)
		w.after(0, "pod-1", "pod-2", "pod-4")

		var busy sync.WaitGroup
		busy.Go(func() { succeeds("a", time.Minute) })
		busy.Go(func() { succeeds("c", time.Minute) })
		w.after(0, "pod-1", "pod-2", "pod-4")
		if err := run("d", 0); status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "the limit is 3") {
			w.t.Errorf("got %v, want a refusal that names the limit", err)
		}
		busy.Wait()
		succeeds("d", 0)
	})
}
