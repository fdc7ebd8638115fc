package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestWhatARegistrySendsIsBounded(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	access := func(context.Context, name.Repository) ([]authn.Authenticator, http.RoundTripper, error) {
		return nil, server.Client().Transport, nil
	}
	tag, err := name.NewTag(server.Listener.Addr().String() + "/fn:1")
	must(t, err)
	large := map[string]string{"note": strings.Repeat("x", maxManifestBytes)}
	for subject, test := range map[string]struct {
		config      v1.Config
		annotations map[string]string
		problem     string
	}{
		"a large configuration": {config: v1.Config{Cmd: []string{"fn"}, Labels: large}},
		"a large manifest":      {v1.Config{Cmd: []string{"fn"}}, large, "sent more than 262144 bytes"},
		"a long argument":       {config: v1.Config{Cmd: []string{strings.Repeat("x", maxCommandBytes)}}, problem: "limit of 16384 bytes"},
		"many empty arguments":  {config: v1.Config{Entrypoint: make([]string, maxCommandBytes)}, problem: "limit of 16384 bytes"},
	} {
		image, err := mutate.Config(empty.Image, test.config)
		must(t, err)
		must(t, remote.Write(tag, mutate.Annotations(image, test.annotations).(v1.Image)))
		_, err = NewResolver(access, time.Now).Resolve(t.Context(), tag)
		if (err == nil) != (test.problem == "") || err != nil && !strings.Contains(err.Error(), test.problem) {
			t.Errorf("%s: got %v, want %q", subject, err, test.problem)
		}
	}
	if _, err := (Names{}).Parse(strings.Repeat("a.", maxNameBytes)+"example/fn", ""); err == nil {
		t.Error("a name of any length is accepted")
	}
}

func TestSlowRegistryHoldsFewLookupsAndStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stuck atomic.Int32
		reached := errors.New("reached")
		resolver := NewResolver(func(ctx context.Context, repository name.Repository) ([]authn.Authenticator, http.RoundTripper, error) {
			if repository.RegistryStr() == "slow.example" {
				stuck.Add(1)
				<-ctx.Done()
			}
			return nil, nil, reached
		}, time.Now)
		resolve := func(ctx context.Context, image string) error {
			ref, err := name.ParseReference(image)
			must(t, err)
			_, err = resolver.Resolve(ctx, ref)
			return err
		}
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		for i := range maxLookupsPerRegistry + maxWaitingPerRegistry {
			_ = resolve(gone, fmt.Sprint("slow.example/fn:", i)) // Its lookup goes on.
		}
		synctest.Wait()
		if err := resolve(t.Context(), "slow.example/fn:more"); !errors.Is(err, ErrBusy) || stuck.Load() != maxLookupsPerRegistry {
			t.Errorf("got %v with %d lookups under way, want a refusal", err, stuck.Load())
		}
		if err := resolve(t.Context(), "quick.example/fn"); !errors.Is(err, reached) {
			t.Errorf("another registry's lookup got %v", err)
		}
		time.Sleep(lookupTimeout)
		synctest.Wait()
		if left := max(resolver.limiter.admitted.Len(), resolver.limiter.running.Len()); left > 0 {
			t.Errorf("%d registries are still counted", left)
		}
	})
}
