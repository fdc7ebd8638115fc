//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

const callerSpan = "00f067aa0ba902b7"

// A tracedCall's trace ID is also its request ID.
type tracedCall struct {
	harness.Response
	id, traceParent string
}

func callTraced(h *harness.Harness, via harness.Endpoint, name, flags string, prefer ...string) tracedCall {
	call := tracedCall{id: fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64())}
	call.traceParent = "00-" + call.id + "-" + callerSpan + "-" + flags
	var err error
	call.Response, err = via.Do(h.Context(), harness.Request{
		Path:   h.Path(name),
		Header: http.Header{"Traceparent": {call.traceParent}, "Tracestate": {"vendor=x"}, "X-Request-Id": {call.id}, "Prefer": prefer},
	})
	h.Must(err)
	return call
}

func TestTraceAndLogsFollowACallThroughItsColdStart(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	collector, router := h.Collector(), h.Routers()[0]
	h.Pool("python", harness.Python, 2)
	h.Function("echo", "python", harness.Files{"main.py": `import time
time.sleep(0.3)
def main(context): return context.headers["Traceparent"] + " " + context.headers["Tracestate"]`})
	h.Function("broken", "python", harness.Files{"main.py": "def main(:"})
	h.Route("echo", func(route *v1alpha1.Route) { route.Spec.Async = true })
	h.Route("broken")
	// The cluster's DNS may take a while to learn of the collector.
	var probes []string
	h.Eventually("spans arrive", func() error {
		probes = append(probes, callTraced(h, router, "unrouted", "01").id)
		if !slices.ContainsFunc(probes, func(id string) bool { return len(collector.Trace(id)) > 0 }) {
			return errors.New("none has")
		}
		return nil
	})
	want := func(span harness.Span, parent string, attributes map[string]string) {
		t.Helper()
		if span.Parent != parent {
			t.Errorf("the span %q has the parent %s, want %s", span.GetName(), span.Parent, parent)
		}
		for name, value := range attributes {
			if got := span.Attributes[name]; got != value {
				t.Errorf("the span %q has %s=%q, want %q", span.GetName(), name, got, value)
			}
		}
	}

	cold, echo := callTraced(h, router, "echo", "01"), "GET "+h.Path("echo")
	spans := collector.Await(cold.id, echo, "queue", "cold start", "wait", "claim", "fetch", "load")
	server, start := spans[echo], spans["cold start"]
	if want := "00-" + cold.id + "-" + server.ID + "-01 vendor=x"; cold.Body != want {
		t.Errorf("the function got %s, want %q", cold, want)
	}
	want(server, callerSpan, map[string]string{
		"service.name": "simmer-router", "http.response.status_code": "200", "simmer.request_id": cold.id,
		"simmer.namespace": h.Namespace, "simmer.route": "echo", "simmer.function": "echo",
	})
	want(spans["queue"], server.ID, nil)
	want(start, server.ID, map[string]string{
		"service.name": "simmer-poolctl", "simmer.pod": h.AwaitInstances("echo", 1)[0].Name, "simmer.revision": server.Attributes["simmer.revision"],
	})
	for phase, timer := range map[string]string{"wait": "poolctl", "claim": "poolctl", "fetch": "fetcher", "load": "fetcher"} {
		want(spans[phase], start.ID, map[string]string{"simmer.timed_by": timer})
	}
	if took := time.Duration(spans["load"].GetEndTimeUnixNano() - spans["load"].GetStartTimeUnixNano()); took < 300*time.Millisecond {
		t.Errorf("the load's span lasts %s, which is less than the import sleeps", took)
	}
	h.Eventually("poolctl logs the cold start", func() error {
		return logged(h, harness.Poolctl, map[string]any{"msg": "A cold start ended", "requestID": cold.id, "traceID": cold.id, "function": "echo"})
	})

	// One router exports in order, so the second call's span vouches that the first has none.
	unsampled, warm := callTraced(h, router, "echo", "00"), callTraced(h, router, "echo", "01")
	collector.Await(warm.id, echo)
	if spans := collector.Trace(unsampled.id); len(spans) > 0 || unsampled.Body != unsampled.traceParent+" vendor=x" {
		t.Errorf("a call that is not sampled has the spans %v, and reached the function as %s", spans, unsampled)
	}

	var stored tracedCall
	h.Eventually("the router stores an asynchronous call", func() error {
		stored = callTraced(h, router, "echo", "01", "respond-async")
		if stored.Status != http.StatusAccepted {
			return fmt.Errorf("got %s", stored)
		}
		return nil
	})
	// Its delivery goes by no route, so that span has no pattern in its name.
	spans = collector.Await(stored.id, echo, "GET")
	want(spans["GET"], spans[echo].ID, map[string]string{"simmer.function": "echo", "simmer.request_id": stored.id})

	failed, broken := callTraced(h, router, "broken", "01"), "GET "+h.Path("broken")
	spans = collector.Await(failed.id, broken, "cold start")
	for name, parent := range map[string]string{broken: callerSpan, "cold start": spans[broken].ID} {
		want(spans[name], parent, map[string]string{"error.type": string(api.ReasonSyntaxError)})
		if status := spans[name].GetStatus(); status.GetCode() != otlp.Status_STATUS_CODE_ERROR {
			t.Errorf("the span %q has the status %v, want an error", name, status)
		}
	}
	h.Eventually("poolctl logs the failure", func() error {
		return logged(h, harness.Poolctl, map[string]any{"msg": "A cold start failed", "requestID": failed.id, "reason": "SyntaxError"})
	})
	// A router thins out its lines while another test floods it with refusals.
	h.Eventually("the router logs a refusal", func() error {
		err := logged(h, harness.Router, map[string]any{"requestID": failed.id, "traceID": failed.id, "function": "broken", "reason": "SyntaxError"})
		if err != nil {
			failed = callTraced(h, router, "broken", "01")
		}
		return err
	})
}

// logged fails unless a replica has logged a JSON object with these fields.
func logged(h *harness.Harness, component harness.Component, fields map[string]any) error {
	logs, err := h.Try("kubectl", "logs", "--namespace", harness.SystemNamespace, "--tail=-1", "--since=10m",
		"--selector=app.kubernetes.io/component="+string(component))
	for line := range strings.Lines(logs.Stdout) {
		var got map[string]any
		_ = json.Unmarshal([]byte(line), &got) // A line that is not JSON does not match.
		maps.DeleteFunc(got, func(name string, value any) bool { return fields[name] == nil || fields[name] != value })
		if len(got) == len(fields) {
			return nil
		}
	}
	return errors.Join(err, fmt.Errorf("no line has %v", fields))
}
