package server

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/x/connlimit"
)

func isBusy(err error) bool {
	refusal, ok := errors.AsType[*blobs.RefusalError](err)
	return ok && refusal.Status == http.StatusTooManyRequests
}

func TestNamespaceWithTooManyRequestsIsRefusedAlone(t *testing.T) {
	f := newFixture(t, "file://"+t.TempDir())
	must(f.store.Add(t.Context(), "rival", strings.NewReader("code"), nil))
	for range maxRequestsPerNamespace {
		f.own.requests.TryAcquire("shop", 1)
	}
	if _, err := f.lookup("key"); !isBusy(err) || !f.holds("rival", "code") {
		t.Errorf("got %v, want a refusal that clients retry, and the other namespace served", err)
	}
}

func TestNamespaceCannotUseUpTheTokenReviews(t *testing.T) {
	f := newFixture(t, "file://"+t.TempDir())
	lookUp := func(namespace string) error {
		ticket := f.ticket(principal.Builder, blobs.Scope{Namespace: namespace, Key: "key", PodOnly: true})
		_, err := f.AsPod("good").Lookup(t.Context(), ticket, namespace, "key")
		return err
	}
	for i := 0; !isBusy(lookUp("rival")); i++ {
		if i == 1000 {
			t.Fatal("every token was reviewed")
		}
	}
	if err := lookUp("shop"); !errors.Is(err, blobs.ErrNotFound) {
		t.Errorf("the other namespace got %v", err)
	}
}

func TestIdleConnectionsMakeWayAndTransfersGoOn(t *testing.T) {
	f := newFixture(t, "file://"+t.TempDir()).replica(time.Minute, func(s *server) { s.idle = connlimit.NewSet(2) })
	f.declare("shop", "cart", "code", 4)
	body, sender := io.Pipe()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		f.answers(http.MethodPut, uploadPath("shop", "cart", "code"), body, http.StatusNoContent, "")
	}()
	must(sender.Write([]byte("co")))
	check(wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		incoming, err := f.store.Bucket.List(ctx, "incoming/")
		return len(incoming) > 0, err
	}))

	var idle [3]net.Conn
	for i := range idle {
		idle[i] = must(net.Dial("tcp", f.server.Listener.Addr().String()))
		defer idle[i].Close()
	}
	check(idle[0].SetReadDeadline(time.Now().Add(5 * time.Second)))
	if _, err := idle[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest idle connection gave %v, want it closed", err)
	}
	must(sender.Write([]byte("de")))
	check(sender.Close())
	<-sent
	if !f.holds("shop", "code") {
		t.Error("the upload was lost")
	}
}
