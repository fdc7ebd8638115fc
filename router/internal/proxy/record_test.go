package proxy

import (
	"net/http"
	"testing"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/server/tracing"
	"simmer.dev/simmer/router/internal/telemetry"
)

// These calls end without the handler's writing a status, or without its returning.
func TestCallIsRecordedHoweverItEnds(t *testing.T) {
	const upgrade = "Connection: Upgrade\r\nUpgrade: websocket"
	for name, test := range map[string]struct {
		field, answer string
		status        int64
		reason        api.Reason
	}{
		"cut off":   {"Accept: */*", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart", http.StatusOK, api.ReasonInstanceLost},
		"WebSocket": {upgrade, "HTTP/1.1 101 Switching Protocols\r\n" + upgrade + "\r\n\r\n", http.StatusSwitchingProtocols, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, spans := newRig(t), tracetest.NewSpanRecorder()
			ctx := tracing.IntoContext(t.Context(), sdk.NewTracerProvider(sdk.WithSampler(sdk.AlwaysSample()), sdk.WithSpanProcessor(spans)))
			r.handler.Recorder = telemetry.NewRecorder(log.IntoContext(ctx, logr.Discard()))
			r.grant(r.rawPod(noLoader, func(pod *wire) {
				pod.request()
				pod.send(test.answer).hangUp()
			}))
			r.call("GET /", test.field).rest()
			eventually(t, "the span has ended", func() bool { return len(spans.Ended()) == 1 })
			got := attribute.NewSet(spans.Ended()[0].Attributes()...)
			status, _ := got.Value("http.response.status_code")
			reason, _ := got.Value(tracing.ErrorType)
			equal(t, "status", status.AsInt64(), test.status)
			equal(t, "reason", api.Reason(reason.AsString()), test.reason)
		})
	}
}
