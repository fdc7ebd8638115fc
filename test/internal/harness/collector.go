package harness

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A Span has its IDs in hex, and its resource's attributes among its own.
type Span struct {
	*otlp.Span
	Trace, ID, Parent string
	Attributes        map[string]string
}

// A Collector receives the spans of all of Simmer's components.
type Collector struct {
	h     *Harness
	mu    sync.Mutex
	spans []Span
}

// Collector answers at the endpoint in test/cluster/test-values.yaml, so only one test may have one.
func (h *Harness) Collector() *Collector {
	h.t.Helper()
	c := &Collector{h: h}
	service, slice := NewServiceFor(h.Serve(http.HandlerFunc(c.receive)), "otlp", 4318)
	h.CreateInSystem(service)
	h.CreateInSystem(slice)
	h.Eventually("the Service leads to the collector", func() error {
		conn, err := net.DialTimeout("tcp", net.JoinHostPort(service.Spec.ClusterIP, "4318"), time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return c
}

func (c *Collector) receive(w http.ResponseWriter, r *http.Request) {
	var request collector.ExportTraceServiceRequest
	if body, err := io.ReadAll(r.Body); err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
		http.Error(w, "not an export of traces", http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				c.spans = append(c.spans, Span{
					Span: span, Trace: hex.EncodeToString(span.GetTraceId()), ID: hex.EncodeToString(span.GetSpanId()), Parent: hex.EncodeToString(span.GetParentSpanId()),
					Attributes: flatten(slices.Concat(resource.GetResource().GetAttributes(), span.GetAttributes())),
				})
			}
		}
	}
}

func flatten(attributes []*common.KeyValue) map[string]string {
	flat := map[string]string{}
	for _, attribute := range attributes {
		value := attribute.GetValue()
		flat[attribute.GetKey()] = cmp.Or(value.GetStringValue(), strconv.FormatInt(value.GetIntValue(), 10))
	}
	return flat
}

// Trace returns the spans of a trace that have arrived, by name.
func (c *Collector) Trace(id string) map[string]Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	spans := map[string]Span{}
	for _, span := range c.spans {
		if span.Trace == id {
			spans[span.GetName()] = span
		}
	}
	return spans
}

// Await returns Trace once it has all the names.
func (c *Collector) Await(id string, names ...string) map[string]Span {
	c.h.t.Helper()
	c.h.Eventually("the trace is whole", func() error {
		spans := c.Trace(id)
		for _, name := range names {
			if _, ok := spans[name]; !ok {
				return fmt.Errorf("it has %q, and no %q", slices.Sorted(maps.Keys(spans)), name)
			}
		}
		return nil
	})
	return c.Trace(id)
}
