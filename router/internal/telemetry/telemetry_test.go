package telemetry

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/server/tracing"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/router/internal/upstream"
)

// A fixture is a recorder that knows one Function and one Route.
type fixture struct {
	*Recorder
	function *metav1.PartialObjectMetadata
	route    *v1alpha1.Route
	request  *http.Request
}

func newFixture(ctx context.Context, logger logr.Logger) *fixture {
	f := &fixture{
		Recorder: NewRecorder(log.IntoContext(ctx, logger)),
		function: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "hello", UID: "f"}},
		route: &v1alpha1.Route{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "users", UID: "r"}, Spec: v1alpha1.RouteSpec{Path: "/users/{id}"},
		},
		request: httptest.NewRequest(http.MethodGet, "/users/ann?key=secret", nil),
	}
	f.setFunction(f.function)
	f.setRoute(f.route)
	return f
}

func (f *fixture) begin(status int, reason api.Reason) Call {
	c := f.Begin(f.request, "id")
	c.Route, c.Function, c.Status, c.Reason = f.route, &f.function.ObjectMeta, status, reason
	return c
}

func (f *fixture) call(status int, reason api.Reason) {
	c := f.begin(status, reason)
	c.End()
}

// expect compares the counters, and the counts of the histograms, that are above zero.
func (f *fixture) expect(t *testing.T, want map[string]float64) {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(f)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			words := []string{strings.TrimPrefix(family.GetName(), "simmer_")}
			for _, label := range metric.GetLabel() {
				words = append(words, strings.Fields(label.GetValue())...)
			}
			if n := metric.GetCounter().GetValue() + float64(metric.GetHistogram().GetSampleCount()); n > 0 {
				got[strings.Join(words, " ")] = n
			} else if want == nil && len(words) > 1 {
				t.Errorf("%q is left", words)
			}
		}
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("series (-want +got):\n%s", diff)
	}
}

func newTable() *slots.Table[*upstream.Instance] {
	return slots.NewTable(slots.Config[*upstream.Instance]{QueueDepth: 1, QueueTimeout: time.Minute, Open: upstream.Open, Now: time.Now})
}

func grant(table *slots.Table[*upstream.Instance]) {
	table.Apply(&rpc.Update{Functions: []*rpc.Allotment{{
		FunctionUid: "f", Limit: 1, Grants: []*rpc.Grant{{Instance: &rpc.Instance{Id: "pod"}, Slots: 1}},
	}}})
}

func TestCallsAreCountedByFunctionAndRoute(t *testing.T) {
	f, table := newFixture(t.Context(), logr.Discard()), newTable()
	cold, slot := f.begin(http.StatusOK, ""), table.Request("f", false)
	grant(table)
	began := time.Now()
	if err := slot.Wait(t.Context(), began); err != nil {
		t.Fatal(err)
	}
	cold.Waited(slot, began, nil)
	cold.End()
	f.call(http.StatusNoContent, "")
	f.call(999, "")
	f.call(http.StatusSwitchingProtocols, "")
	f.call(http.StatusGatewayTimeout, api.ReasonTimeout)
	delivery := f.begin(http.StatusOK, "")
	delivery.Route = nil
	delivery.End()
	unrouted := f.Begin(f.request, "id")
	unrouted.Status, unrouted.Reason = http.StatusNotFound, api.ReasonRouteNotFound
	unrouted.End()

	f.expect(t, map[string]float64{
		"function_calls_total 1xx hello team":         1,
		"function_calls_total 2xx hello team":         3,
		"function_calls_total 5xx hello team":         1,
		"function_calls_total 5xx hello team Timeout": 1,
		"function_call_duration_seconds hello team":   5,
		"function_queue_seconds hello team":           1,
		"route_requests_total 1xx team users":         1,
		"route_requests_total 2xx team users":         2,
		"route_requests_total 5xx team users":         1,
		"route_requests_total 5xx team Timeout users": 1,
		"route_request_duration_seconds team users":   4,
		"route_requests_total 4xx RouteNotFound":      1,
		"route_request_duration_seconds":              1,
	})
}

func TestSeriesEndWithTheirObjectEvenUnderALateCall(t *testing.T) {
	f := newFixture(t.Context(), logr.Discard())
	f.call(http.StatusOK, "")
	late := f.begin(http.StatusOK, "")
	f.removeFunction(f.function)
	f.removeRoute(f.route)
	late.End()
	f.expect(t, nil)
}

func TestSeriesOutlastAnEditOfTheirObject(t *testing.T) {
	f := newFixture(t.Context(), logr.Discard())
	f.removeRoute(f.route)
	f.call(http.StatusOK, "")
	f.setFunction(f.function)
	f.call(http.StatusOK, "")
	f.expect(t, map[string]float64{"function_calls_total 2xx hello team": 2, "function_call_duration_seconds hello team": 2})
}

// warmCall returns all that the handler has a recorder do for one call.
func warmCall(ctx context.Context) func() {
	f, table := newFixture(ctx, funcr.New(func(string, string) {}, funcr.Options{})), newTable()
	grant(table)
	slot, since := table.Request("f", false), time.Now()
	return func() {
		c := f.begin(http.StatusOK, "")
		c.Waited(slot, since, slot.Wait(ctx, since))
		c.End()
	}
}

func TestWarmCallAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(1000, warmCall(t.Context())); n > 0 {
		t.Errorf("got %v allocations", n)
	}
}

func BenchmarkWarmCall(b *testing.B) {
	traced := func(sampler sdk.Sampler) context.Context {
		provider := sdk.NewTracerProvider(sdk.WithSampler(sampler), sdk.WithSyncer(tracetest.NewNoopExporter()))
		return tracing.IntoContext(b.Context(), provider)
	}
	for name, ctx := range map[string]context.Context{"untraced": b.Context(), "unsampled": traced(sdk.NeverSample()), "sampled": traced(sdk.AlwaysSample())} {
		b.Run(name, func(b *testing.B) {
			call := warmCall(ctx)
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}

func newTracedFixture(t *testing.T) (*fixture, *tracetest.SpanRecorder) {
	spans := tracetest.NewSpanRecorder()
	provider := sdk.NewTracerProvider(sdk.WithSampler(sdk.ParentBased(sdk.AlwaysSample())), sdk.WithSpanProcessor(spans))
	return newFixture(tracing.IntoContext(t.Context(), provider), logr.Discard()), spans
}

func TestBadTraceParentStartsANewTrace(t *testing.T) {
	f, spans := newTracedFixture(t)
	f.request.Header = http.Header{"Traceparent": {"nonsense", "more"}, "Tracestate": {"vendor=x"}}
	f.call(http.StatusOK, "")
	span := spans.Ended()[0]
	want := http.Header{"Traceparent": {fmt.Sprintf("00-%s-%s-01", span.SpanContext().TraceID(), span.SpanContext().SpanID())}}
	if diff := cmp.Diff(want, f.request.Header); diff != "" || span.Parent().IsValid() {
		t.Errorf("got the parent %v, and the headers (-want +got):\n%s", span.Parent(), diff)
	}
}

func TestSpanHoldsNothingThatTheCallerWrote(t *testing.T) {
	f, spans := newTracedFixture(t)
	f.request.Method = "INVENTED"
	f.call(http.StatusOK, "")
	span := spans.Ended()[0]
	if span.Name() != "HTTP /users/{id}" {
		t.Errorf("got the name %q", span.Name())
	}
	for _, attribute := range span.Attributes() {
		if value := attribute.Value.AsString(); strings.Contains(value, "ann") || strings.Contains(value, "secret") || value == "INVENTED" {
			t.Errorf("got %s=%s", attribute.Key, value)
		}
	}
}

func TestSpanIsAnErrorUnlessTheCallerIsAtFault(t *testing.T) {
	for _, test := range []struct {
		status int
		reason api.Reason
		want   codes.Code
	}{
		{http.StatusOK, "", codes.Unset},
		{http.StatusNotFound, api.ReasonRouteNotFound, codes.Unset},
		{http.StatusInternalServerError, "", codes.Error},
		{http.StatusOK, api.ReasonInstanceLost, codes.Error},
	} {
		f, spans := newTracedFixture(t)
		f.call(test.status, test.reason)
		if got := spans.Ended()[0].Status().Code; got != test.want {
			t.Errorf("%d %s: got %s, want %s", test.status, test.reason, got, test.want)
		}
	}
}

func TestEveryCallIsLoggedOnlyAtTheDebugLevel(t *testing.T) {
	for verbosity, want := range []int{1, 2} {
		var lines []string
		f := newFixture(t.Context(), funcr.NewJSON(func(line string) { lines = append(lines, line) }, funcr.Options{Verbosity: verbosity}))
		f.call(http.StatusServiceUnavailable, api.ReasonQueueFull)
		f.call(http.StatusOK, "")
		if len(lines) != want || !strings.Contains(lines[0], `"reason":"QueueFull"`) || !strings.Contains(lines[want-1], `"requestID":"id"`) {
			t.Errorf("at verbosity %d, got %q", verbosity, lines)
		}
	}
}
