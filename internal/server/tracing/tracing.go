// Package tracing exports a component's spans over OTLP, as the standard OTEL_
// variables ask. Like the logger, the tracer travels in a context.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no certificates of its own.
	"golang.org/x/net/http/httpguts"
	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// flushTimeout is how long the last spans may hold up an exit.
	flushTimeout   = 2 * time.Second
	errorLogPeriod = time.Minute
)

// The attributes that spans of several components have.
const (
	Namespace = attribute.Key("simmer.namespace")
	Function  = attribute.Key("simmer.function")
	Revision  = attribute.Key("simmer.revision")
	RequestID = attribute.Key("simmer.request_id")
	// ErrorType holds an api.Reason, or a status code that a function answered with.
	ErrorType = attribute.Key("error.type")
)

type tracerKey struct{}

// IntoContext returns a context whose spans go to provider.
func IntoContext(ctx context.Context, provider trace.TracerProvider) context.Context {
	return context.WithValue(ctx, tracerKey{}, provider.Tracer("simmer.dev/simmer"))
}

// FromContext returns the component's tracer, which does nothing unless enabled.
func FromContext(ctx context.Context) (tracer trace.Tracer, enabled bool) {
	if tracer, ok := ctx.Value(tracerKey{}).(trace.Tracer); ok {
		return tracer, true
	}
	return noop.Tracer{}, false
}

// Start returns a context with a tracer, and a function that sends the last
// spans. It starts nothing unless the environment names an endpoint.
func Start(ctx context.Context, component string) (_ context.Context, stop func(), _ error) {
	client, err := newClient()
	if client == nil {
		return ctx, func() {}, err
	}
	logger, sometimes := log.FromContext(ctx), &rate.Sometimes{Interval: errorLogPeriod}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		sometimes.Do(func() { logger.Error(err, "Cannot export traces") })
	}))
	// This is how the SDK tells of a variable that it cannot parse.
	otel.SetLogger(logger.WithName("otel"))

	pod, _ := os.Hostname() // Spans are of use without it.
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "simmer-"+component), attribute.String("k8s.pod.name", pod)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return ctx, func() {}, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	// It connects when it has spans to send.
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return ctx, func() {}, fmt.Errorf("start the trace exporter: %w", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(identity))
	return IntoContext(ctx, provider), func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}, nil
}

// newClient returns nil if tracing is off. The SDK reads the other variables
// itself, but would meet a bad endpoint by sending to localhost.
func newClient() (otlptrace.Client, error) {
	endpoint, exporter := otlpSetting("ENDPOINT"), cmp.Or(os.Getenv("OTEL_TRACES_EXPORTER"), "otlp")
	if endpoint == "" || exporter == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return nil, nil
	}
	if exporter != "otlp" {
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q, but must be otlp or none", exporter)
	}
	if u, err := url.Parse(endpoint); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		// It is not quoted, since it may hold a password.
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL, such as http://collector.monitoring:4318")
	}
	for _, name := range []string{"OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"} {
		if !areHeaders(strings.TrimSpace(os.Getenv(name))) {
			// The SDK would log the value, which is a credential, and go on without it.
			return nil, fmt.Errorf("%s must be NAME=VALUE pairs with commas between them, and any %% or comma in a value percent-encoded", name)
		}
	}
	switch protocol := otlpSetting("PROTOCOL"); protocol {
	case "", "http/protobuf":
		return otlptracehttp.NewClient(), nil
	case "grpc":
		return otlptracegrpc.NewClient(), nil
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q, but must be http/protobuf or grpc", protocol)
	}
}

func areHeaders(list string) bool {
	return list == "" || !slices.ContainsFunc(strings.Split(list, ","), func(pair string) bool {
		name, value, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(value)
		return !found || err != nil || !httpguts.ValidHeaderFieldName(strings.TrimSpace(name)) || !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value))
	})
}

func otlpSetting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}
