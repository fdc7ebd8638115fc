package main

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/testutil/certtest"
)

func TestUploadShowsItsPodsTokenAndWaitsForItsTurn(t *testing.T) {
	var requests atomic.Int32
	store := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get(blobs.TokenHeader) != "token":
			w.WriteHeader(http.StatusForbidden)
		case requests.Add(1) == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			_, _ = io.WriteString(w, "{}")
		}
	}))
	ca := certtest.NewAuthority()
	store.TLS = &tls.Config{Certificates: []tls.Certificate{*ca.Issue(principal.Store)}}
	store.StartTLS()
	defer store.Close()
	task := &prepare.Task{Dir: t.TempDir(), Store: &prepare.Store{
		Address: store.Listener.Addr().String(), Roots: string(ca.PEM), Namespace: "shop", Key: "key", TokenFile: filepath.Join(t.TempDir(), "token"),
	}}
	for file, content := range map[string]string{task.Store.TokenFile: "token", filepath.Join(task.Dir, resultFile): "built"} {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := uploadResult(t.Context(), task, io.Discard); err != nil || requests.Load() != 2 {
		t.Errorf("got %v after %d requests, want success after 2", err, requests.Load())
	}

	result := filepath.Join(task.Dir, resultFile)
	if err := errors.Join(os.Remove(result), os.Symlink(task.Store.TokenFile, result)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if _, err := uploadResult(ctx, task, io.Discard); err == nil || !strings.Contains(err.Error(), "escapes") {
		t.Errorf("a result that links to the token: got %v, want a refusal", err)
	}
}
