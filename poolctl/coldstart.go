package poolctl

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/server/tracing"
	"simmer.dev/simmer/poolctl/internal/core"
)

// reportColdStart traces and logs a cold start once it is over, so that neither delays it.
func reportColdStart(ctx context.Context, start core.ColdStart) {
	logger := log.FromContext(forPod(ctx, start.Pod)).WithValues("function", start.Function.Name, "revision", start.Revision)
	if id := start.Caller.GetRequestId(); id != "" {
		logger = logger.WithValues("requestID", id)
	}
	if span := traceColdStart(ctx, start); span.IsSampled() {
		logger = logger.WithValues("traceID", span.TraceID().String())
	}
	logger = logger.WithValues("duration", start.Ended.Sub(start.Began).String())
	if start.Failure != "" {
		logger.Info("A cold start failed", "reason", string(start.Failure))
		return
	}
	for phase, took := range start.Phases {
		logger = logger.WithValues(core.Phase(phase).String(), took.String())
	}
	logger.Info("A cold start ended")
}

// traceColdStart also makes the fetcher's spans, from the times that it reported.
// So a pool pod needs no exporter, no credentials and no way to the collector.
func traceColdStart(ctx context.Context, start core.ColdStart) trace.SpanContext {
	tracer, enabled := tracing.FromContext(ctx)
	if !enabled {
		return trace.SpanContext{}
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": start.Caller.GetTraceParent()})
	ctx, whole := tracer.Start(ctx, "cold start", trace.WithTimestamp(start.Began), trace.WithAttributes(
		tracing.Namespace.String(start.Function.Namespace),
		tracing.Function.String(start.Function.Name),
		tracing.Revision.String(start.Revision),
		attribute.String("simmer.environment", start.Pod.Pool.Environment),
		attribute.String("simmer.pod", start.Pod.Name),
		attribute.String("simmer.node", start.Pod.Node),
	))
	defer whole.End(trace.WithTimestamp(start.Ended))

	phases := start.Phases[:]
	if start.Failure != "" {
		whole.SetAttributes(tracing.ErrorType.String(string(start.Failure)))
		whole.SetStatus(codes.Error, string(start.Failure))
		phases = phases[:core.PhaseClaim]
	}
	at := start.Began
	for i, took := range phases {
		phase, timedBy := core.Phase(i), "poolctl"
		if phase >= core.PhaseFetch {
			timedBy = "fetcher"
		}
		_, span := tracer.Start(ctx, phase.String(), trace.WithTimestamp(at), trace.WithAttributes(attribute.String("simmer.timed_by", timedBy)))
		at = at.Add(took)
		span.End(trace.WithTimestamp(at))
	}
	return whole.SpanContext()
}
