//go:build e2e && soak

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestSoakFullBacklogOutlivesItsWorkersAndItsBroker(t *testing.T) {
	h := harness.New(t)
	const backlog = 1000

	// A call that starts before the crash hangs, and then fails.
	crashed, release := context.WithCancel(t.Context())
	var succeeded sync.Map
	calls := newInbox(h, func(id string) string {
		if crashed.Err() == nil {
			<-crashed.Done()
			return "500"
		}
		succeeded.Store(id, nil)
		return "200"
	})
	h.Pool("python", harness.Python, 1)
	h.Function("work", "python", harness.Files{"main.py": fmt.Sprintf(`import urllib.request

def main(context):
    return "", int(urllib.request.urlopen(%q, context.headers["Ce-Id"].encode()).read())
`, calls.URL)}, func(f *v1alpha1.Function) { f.Spec.Scaling.Concurrency = new(int32(128)) })
	request := harness.Request{Path: h.Route("work", takesAsync).Spec.Path, Header: http.Header{"Prefer": {"respond-async"}}}

	ids := make([]string, backlog)
	for i := range ids {
		got := h.Call(request)
		ids[i] = got.Header.Get(api.HeaderAsyncID)
		if got.Status != http.StatusAccepted {
			t.Fatalf("call %d got %s", i, got)
		}
	}
	if got := h.Call(request); got.Reason() != api.ReasonBacklogFull {
		t.Errorf("one more got %s, want %s", got, api.ReasonBacklogFull)
	}
	calls.await(h, ids[0])

	// The flooded function holds every place that it may, and another's call runs all the same.
	others := newInbox(h, func(string) string { return "" })
	h.Function("other", "python", harness.Files{"main.py": fmt.Sprintf(`import urllib.request

def main(context):
    return urllib.request.urlopen(%q, context.headers["Ce-Id"].encode()).read()
`, others.URL)})
	got := h.Call(harness.Request{Path: h.Route("other", takesAsync).Spec.Path, Header: request.Header})
	if got.Status != http.StatusAccepted {
		t.Fatalf("another function's call got %s", got)
	}
	others.await(h, got.Header.Get(api.HeaderAsyncID))

	var brokers corev1.PodList
	h.Must(h.Client.List(h.Context(), &brokers, client.InNamespace("broker")))
	for _, pod := range h.Replicas(harness.Triggers) {
		h.Kill(pod, string(harness.Triggers))
	}
	h.Kill(&brokers.Items[0], "nats")
	release()

	h.Within(2*harness.Patience, "every call has succeeded", func() error {
		for _, id := range ids {
			if _, ok := succeeded.Load(id); !ok {
				return fmt.Errorf("%s has not, in %d attempts", id, len(calls.with(id)))
			}
		}
		return nil
	})
	t.Logf("%d calls took %d attempts", backlog, len(calls.with("")))
	h.AwaitSystem()
}

func TestSoakAsyncCallWithNoBrokerIsRefusedAndNotRun(t *testing.T) {
	h := harness.New(t)
	h.Pool("python", harness.Python, 1)
	h.Function("count", "python", harness.Files{"main.py": "import itertools\ncalls = itertools.count(1)\ndef main(): return str(next(calls))"})
	path := h.Route("count", takesAsync).Spec.Path
	h.Upgrade("async.url=")

	for _, router := range h.Routers() {
		got, err := router.Do(h.Context(), harness.Request{Path: path, Header: http.Header{"Prefer": {"respond-async"}}})
		if err != nil || got.Status != http.StatusNotImplemented || got.Reason() != api.ReasonAsyncNotConfigured {
			t.Errorf("got %s, %v; want 501 %s", got, err, api.ReasonAsyncNotConfigured)
		}
		mustHold(t, got.Body, "no broker")
	}
	if got := h.Get(path); got != "1" {
		t.Errorf("a direct call is the function's call number %s, want 1", got)
	}
}
