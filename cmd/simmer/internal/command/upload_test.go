package command

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"simmer.dev/simmer/api/v1alpha1"
)

const createLarge = "fn create big --env python --code big"

// A fakeStore is the store, behind the API server's proxy.
type fakeStore struct {
	mu sync.Mutex
	// troubles answer the first requests.
	troubles []http.HandlerFunc
	held     string
	puts     int
}

func (s *fakeStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sum, ok := strings.CutPrefix(r.URL.Path, "/api/v1/namespaces/simmer-system/services/https:simmer-store:https/proxy/v1/namespaces/team/functions/big/uploads/sha256:")
	switch {
	case !ok:
		apiFailure(http.StatusNotFound, "no such service")(w, r)
	case len(s.troubles) > 0:
		s.troubles[0](w, r)
		s.troubles = s.troubles[1:]
	case r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body)
		s.held, s.puts = fmt.Sprintf("%x", sha256.Sum256(body)), s.puts+1
		w.WriteHeader(http.StatusNoContent)
	case s.held == sum:
		w.WriteHeader(http.StatusNoContent)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

func apiFailure(status int, message string) http.HandlerFunc {
	return storeAnswer(status, fmt.Sprintf(`{"kind":"Status","code":%d,"message":%q}`, status, message))
}

func storeAnswer(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, message, status) }
}

func newUploadFixture(t *testing.T, troubles ...http.HandlerFunc) (*fixture, *fakeStore) {
	f, store, scratch := newFixture(t), &fakeStore{troubles: troubles}, t.TempDir()
	server := httptest.NewServer(store)
	t.Cleanup(server.Close)
	f.useServer(server.URL)
	f.must(os.Mkdir("big", 0o700))
	f.write("big/model.bin", noise(1<<20))
	t.Setenv("TMPDIR", scratch)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(scratch); len(left) > 0 {
			t.Errorf("%v is left behind", left)
		}
	})
	return f, store
}

func (s *fakeStore) wantUploads(f *fixture, count int) {
	f.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if declared := stored[v1alpha1.Function](f, "big").Spec.Source.Upload; s.puts != count || declared == nil || declared.SHA256 != s.held {
		f.Errorf("the store holds %q after %d uploads, want %+v after %d", s.held, s.puts, declared, count)
	}
}

func TestLargeCodeIsUploadedOnlyWhenTheStoreLacksIt(t *testing.T) {
	f, store := newUploadFixture(t)
	var bar strings.Builder
	f.prepare = func(a *app) { a.progress = &bar }
	f.run(0, createLarge).says("Uploaded 1.0 MiB")
	if !strings.Contains(bar.String(), "#] 100% of 1.0 MiB") || !strings.HasSuffix(bar.String(), " \r") {
		t.Errorf("the terminal shows %q, want a bar that fills and is wiped", &bar)
	}
	f.run(0, "fn update big --code big")
	store.wantUploads(f, 1)
	f.write("big/main.py", helloCode)
	f.run(0, "fn update big --code big --wait=false")
	store.wantUploads(f, 2)
}

func TestUploadOutlastsARestartOfTheStore(t *testing.T) {
	f, store := newUploadFixture(t, apiFailure(http.StatusServiceUnavailable, "no endpoints"), storeAnswer(http.StatusAccepted, ""), storeAnswer(http.StatusBadGateway, ""))
	f.run(0, createLarge).says("Waiting for Simmer's store: no endpoints")
	store.wantUploads(f, 1)
}

func TestFailedUploadSaysHowToSendItAgain(t *testing.T) {
	down := apiFailure(http.StatusServiceUnavailable, "no endpoints")
	f, store := newUploadFixture(t, storeAnswer(http.StatusInsufficientStorage, "over the quota"), down, down)
	f.run(exitNotReady, createLarge).says("over the quota", "'simmer function update big --code big'")
	f.run(exitTimeout, "fn update big --code big --wait-timeout 1ms").says("no endpoints", "volume simmer-store")
	f.run(exitNotReady, "fn update big --code big --simmer-namespace other").says("not installed in namespace other")
	f.run(0, "fn update big --code big")
	store.wantUploads(f, 1)
}

func TestDryRunPrintsTheChecksumAndSendsNothing(t *testing.T) {
	f, _ := newUploadFixture(t, func(http.ResponseWriter, *http.Request) { t.Error("the store was called") })
	for _, mode := range []string{"client", "server"} {
		got := f.run(0, createLarge+" -o yaml --dry-run="+mode).says("only its checksum", "'simmer function update big --code big'")
		if !strings.Contains(got.stdout, "sha256: ") || len(got.stdout) > 1<<10 {
			t.Errorf("got the manifest %.1000s", got.stdout)
		}
	}
}
