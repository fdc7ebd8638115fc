package tracing

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr/funcr"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// setEnv leaves only these of the OTEL_ variables, each given as NAME=VALUE without that prefix.
func setEnv(t *testing.T, settings ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

// An export is what a collector got, and the key that came with it.
type export struct{ text, key string }

type receiver struct {
	collector.UnimplementedTraceServiceServer
	exports chan export
}

func (r receiver) Export(ctx context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.exports <- export{request.String(), strings.Join(metadata.ValueFromIncomingContext(ctx, "key"), "")}
	return &collector.ExportTraceServiceResponse{}, nil
}

func (r receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var spans collector.ExportTraceServiceRequest
	if body, _ := io.ReadAll(request.Body); request.URL.Path != "/v1/traces" || proto.Unmarshal(body, &spans) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.exports <- export{spans.String(), request.Header.Get("Key")}
}

func (r receiver) listen(t *testing.T, protocol string) (url string) {
	if protocol != "grpc" {
		server := httptest.NewServer(r)
		t.Cleanup(server.Close)
		return server.URL
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	collector.RegisterTraceServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

// emit ends a span, and waits until it has been sent.
func emit(ctx context.Context) error {
	tracer, _ := FromContext(ctx)
	_, span := tracer.Start(ctx, "work")
	span.End()
	return span.TracerProvider().(*sdk.TracerProvider).ForceFlush(ctx)
}

func TestSpansReachTheCollectorByEitherProtocol(t *testing.T) {
	for _, protocol := range []string{"", "http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			r := receiver{exports: make(chan export, 10)}
			setEnv(t, "EXPORTER_OTLP_ENDPOINT="+r.listen(t, protocol), "EXPORTER_OTLP_PROTOCOL="+protocol,
				"EXPORTER_OTLP_HEADERS=other=a%2Cb, key=open\r\n", "RESOURCE_ATTRIBUTES=cluster=west")
			ctx, stop, err := Start(t.Context(), "router")
			if err != nil {
				t.Fatal(err)
			}
			defer stop()
			if err := emit(ctx); err != nil || len(r.exports) != 1 {
				t.Fatalf("got %v and %d exports, want one", err, len(r.exports))
			}
			got := <-r.exports
			for _, want := range []string{`"work"`, `"simmer-router"`, `"west"`} {
				if !strings.Contains(got.text, want) || got.key != "open" {
					t.Errorf("got %+v, want %s in it, and the key", got, want)
				}
			}
		})
	}
}

func TestSettingsThatStartNothing(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1"
	for name, test := range map[string]struct {
		settings []string
		refusal  string
	}{
		"no endpoint":        {settings: []string{"TRACES_SAMPLER=always_on"}},
		"disabled":           {settings: []string{endpoint, "SDK_DISABLED=True"}},
		"no exporter":        {settings: []string{endpoint, "TRACES_EXPORTER=none"}},
		"another exporter":   {[]string{endpoint, "TRACES_EXPORTER=zipkin"}, `"zipkin"`},
		"another protocol":   {[]string{endpoint, "EXPORTER_OTLP_TRACES_PROTOCOL=http/json"}, `"http/json"`},
		"no scheme":          {[]string{"EXPORTER_OTLP_TRACES_ENDPOINT=localhost:1"}, "must be a URL"},
		"a colon":            {[]string{endpoint, "EXPORTER_OTLP_HEADERS=Authorization: Bearer s3cret"}, "NAME=VALUE"},
		"padding for a pair": {[]string{endpoint, "EXPORTER_OTLP_TRACES_HEADERS=Authorization: Basic s3cret=="}, "NAME=VALUE"},
		"a bad escape":       {[]string{endpoint, "EXPORTER_OTLP_HEADERS=key=s3cret%"}, "NAME=VALUE"},
		"a header to a line": {[]string{endpoint, "EXPORTER_OTLP_HEADERS=a=1\nkey=s3cret"}, "NAME=VALUE"},
		"bad attributes":     {[]string{endpoint, "RESOURCE_ATTRIBUTES=west"}, "OTEL_RESOURCE_ATTRIBUTES"},
	} {
		t.Run(name, func(t *testing.T) {
			setEnv(t, test.settings...)
			ctx, stop, err := Start(t.Context(), "router")
			defer stop()
			if (err != nil) != (test.refusal != "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
				t.Errorf("got the error %v, want %q", err, test.refusal)
			}
			if err != nil && strings.Contains(err.Error(), "s3cret") {
				t.Errorf("the error %q quotes a credential", err)
			}
			if _, enabled := FromContext(ctx); enabled {
				t.Error("tracing is on")
			}
		})
	}
}

func TestFailingCollectorIsLoggedOnce(t *testing.T) {
	refused := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		refused <- struct{}{}
	}))
	defer server.Close()
	setEnv(t, "EXPORTER_OTLP_ENDPOINT="+server.URL, "BSP_MAX_EXPORT_BATCH_SIZE=1")
	var lines atomic.Int32
	ctx, stop, err := Start(log.IntoContext(t.Context(), funcr.New(func(string, string) { lines.Add(1) }, funcr.Options{})), "router")
	if err != nil {
		t.Fatal(err)
	}
	tracer, _ := FromContext(ctx)
	for range 5 {
		_, span := tracer.Start(ctx, "work")
		span.End()
		<-refused
	}
	stop()
	if lines.Load() != 1 {
		t.Errorf("got %d lines for five failed exports, want 1", lines.Load())
	}
}
