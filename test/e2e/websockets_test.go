//go:build e2e

package e2e

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestWebSocketsFillOneInstanceBeforeTheNext(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Node, 2)
	h.Function("room", "pool", harness.Files{"room.js": `const pod = require("node:os").hostname();
module.exports = (socket, everyone) => socket.on("message", () => socket.send(pod));`}, func(f *v1alpha1.Function) {
		f.Spec.Scaling.Concurrency, f.Spec.Scaling.Connections = new(int32(1)), new(int32(20))
	})
	h.Route("room")
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()

	routers, byPod := h.Routers(), map[string]int{}
	join := func(count int, want ...int) {
		t.Helper()
		pods := make([]string, count)
		var clients errgroup.Group
		for i := range pods {
			clients.Go(func() error {
				socket, _, err := websocket.Dial(ctx, routers[i%len(routers)].URL(h.Path("room")), &websocket.DialOptions{HTTPClient: harness.HTTP})
				if err != nil {
					return err
				}
				t.Cleanup(func() { _ = socket.CloseNow() })
				if err := socket.Write(ctx, websocket.MessageText, []byte("where am I?")); err != nil {
					return err
				}
				_, pod, err := socket.Read(ctx)
				pods[i] = string(pod)
				return err
			})
		}
		h.Must(clients.Wait())
		for _, pod := range pods {
			byPod[pod]++
		}
		if got := slices.Sorted(maps.Values(byPod)); !slices.Equal(got, want) {
			t.Fatalf("pods have these sockets: %v; want %v", byPod, want)
		}
	}
	join(20, 20)
	h.AwaitInstances("room", 1)
	join(3, 3, 20)
}
