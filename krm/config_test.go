package krm

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/krm/internal/images"
)

func TestBadSettingsAreRefusedByName(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"WRAPPER_SERVER_IMAGE":    func(c *Config) { c.WrapperImage = "" },
		"--concurrency":           func(c *Config) { c.Concurrency = 0 },
		"--max-images":            func(c *Config) { c.Warm = []string{"a", "b"} },
		"--queue-depth":           func(c *Config) { c.QueueDepth = 0 },
		"--pod-ttl":               func(c *Config) { c.PodTTL = 0 },
		"--max-request-body-size": func(c *Config) { c.MaxMessageBytes = 6 },
		"--allowed-images":        func(c *Config) { c.AllowedImages = []string{"not one"} },
		"from 0 to 2 pods":        func(c *Config) { c.Warm = []string{"registry.example/fn=3"} },
		"--warm: registry.example/fn:latest is not among": func(c *Config) {
			c.Warm, c.AllowedImages = []string{"registry.example/fn"}, []string{"other.example"}
		},
	} {
		config := Config{
			WrapperImage: "wrapper", PodNamespace: "functions", Concurrency: 1, MaxPods: 2, MaxImages: 1, QueueDepth: 1, MaxMessageBytes: 1 << 20,
			Timeout: time.Minute, QueueTimeout: time.Minute, PodTTL: time.Minute, ScanInterval: time.Minute,
		}
		change(&config)
		if err := Run(t.Context(), nil, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCallsAreRefusedBeforeAnyRegistryIsAsked(t *testing.T) {
	names, err := images.NewNames("", []string{"registry.example"})
	if err != nil {
		t.Fatal(err)
	}
	r := newRunner(names, nil, nil)
	r.held.TryAcquire(maxHeldBytes + 1)
	for image, want := range map[string]codes.Code{
		"":                    codes.InvalidArgument,
		"other.example/fn":    codes.PermissionDenied,
		"registry.example/fn": codes.ResourceExhausted,
	} {
		if _, err := r.EvaluateFunction(t.Context(), &evaluator.EvaluateFunctionRequest{Image: image}); status.Code(err) != want {
			t.Errorf("%q: got %v, want %s", image, err, want)
		}
	}
}
