package function_test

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

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

const createLarge = "fn create big --env python --code big"

// A fakeStore is the store, behind the API server's proxy.
type fakeStore struct {
	mu sync.Mutex
	// troubles answer the first requests.
	troubles []http.HandlerFunc
	// service is the store's name in the proxy's path, and as is whom the last request impersonated.
	service, as string
	held        string
	puts        int
}

func (s *fakeStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.as = r.Header.Get("Impersonate-User")
	sum, ok := strings.CutPrefix(r.URL.Path, "/api/v1/namespaces/simmer-system/services/"+s.service+"/proxy/v1/namespaces/team/functions/big/uploads/sha256:")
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

func newUploadFixture(t *testing.T, troubles ...http.HandlerFunc) (*commandtest.Fixture, *fakeStore) {
	f, store, scratch := commandtest.New(t), &fakeStore{troubles: troubles, service: "https:simmer-store:https"}, t.TempDir()
	server := httptest.NewServer(store)
	t.Cleanup(server.Close)
	f.UseServer(server.URL)
	f.Must(os.Mkdir("big", 0o700))
	f.Write("big/model.bin", commandtest.RandomBytes(1<<20))
	t.Setenv("TMPDIR", scratch)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(scratch); len(left) > 0 {
			t.Errorf("%v is left behind", left)
		}
	})
	return f, store
}

func (s *fakeStore) wantUploads(f *commandtest.Fixture, count int) {
	f.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if declared := commandtest.Stored[v1alpha1.Function](f, "big").Spec.Source.Upload; s.puts != count || declared == nil || declared.SHA256 != s.held {
		f.Errorf("the store holds %q after %d uploads, want %+v after %d", s.held, s.puts, declared, count)
	}
}

func TestLargeCodeIsUploadedOnlyWhenTheStoreLacksIt(t *testing.T) {
	f, store := newUploadFixture(t)
	var bar strings.Builder
	f.Prepare = func(a *cli.App) { a.Progress = &bar }
	f.Run(0, createLarge).Says("Uploaded 1.0 MiB")
	if !strings.Contains(bar.String(), "#] 100% of 1.0 MiB") || !strings.HasSuffix(bar.String(), " \r") {
		t.Errorf("the terminal shows %q, want a bar that fills and is wiped", &bar)
	}
	f.Run(0, "fn update big --code big")
	store.wantUploads(f, 1)
	f.Write("big/main.py", commandtest.HelloCode)
	f.Run(0, "fn update big --code big --wait=false")
	store.wantUploads(f, 2)
}

func TestUploadOutlastsARestartOfTheStore(t *testing.T) {
	f, store := newUploadFixture(t, apiFailure(http.StatusServiceUnavailable, "no endpoints"), storeAnswer(http.StatusAccepted, ""), storeAnswer(http.StatusBadGateway, ""))
	f.Run(0, createLarge).Says("Waiting for Simmer's store: no endpoints")
	store.wantUploads(f, 1)
}

func TestFailedUploadSaysHowToSendItAgain(t *testing.T) {
	down := apiFailure(http.StatusServiceUnavailable, "no endpoints")
	f, store := newUploadFixture(t, storeAnswer(http.StatusInsufficientStorage, "over the quota"), down, down)
	f.Run(clierr.ExitNotReady, createLarge).Says("over the quota", "'simmer function update big --code big'")
	f.Run(clierr.ExitTimeout, "fn update big --code big --wait-timeout 1ms").Says("no endpoints", "volume simmer-store")
	f.Run(clierr.ExitNotReady, "fn update big --code big --simmer-namespace other").Says("not installed in namespace other")
	f.Run(0, "fn update big --code big")
	store.wantUploads(f, 1)
}

func TestDryRunPrintsTheChecksumAndSendsNothing(t *testing.T) {
	f, _ := newUploadFixture(t, func(http.ResponseWriter, *http.Request) { t.Error("the store was called") })
	for _, mode := range []string{"client", "server"} {
		got := f.Run(0, createLarge+" -o yaml --dry-run="+mode).Says("only its checksum", "'simmer function update big --code big'")
		if !strings.Contains(got.Stdout, "sha256: ") || len(got.Stdout) > 1<<10 {
			t.Errorf("got the manifest %.1000s", got.Stdout)
		}
	}
}

func TestUploadActsAsAServiceAccountOnlyIfItMustAndMay(t *testing.T) {
	const account = "system:serviceaccount:team:simmer-cli"
	f, store := newUploadFixture(t)
	passAs := func(want string) {
		t.Helper()
		store.mu.Lock()
		defer store.mu.Unlock()
		if store.as != want {
			t.Errorf("the upload impersonated %q, want %q", store.as, want)
		}
	}
	f.Run(0, createLarge)
	passAs("")

	var mayImpersonate, accountsMay bool
	f.Allows = func(as string, action authorizationv1.ResourceAttributes) bool {
		return action.Verb == "impersonate" && mayImpersonate || as == account && accountsMay
	}
	for _, rights := range [][2]bool{{false, true}, {true, false}} {
		mayImpersonate, accountsMay = rights[0], rights[1]
		f.Run(clierr.ExitNotReady, "fn update big --code big").Says("reach the store: you may not", "proxyAccess.users", "proxyAccess.groups")
	}
	mayImpersonate, accountsMay = true, true
	f.Run(0, "fn update big --code big")
	passAs(account)
}

func TestUploadTakesTheRelayIfThereIsOne(t *testing.T) {
	f, store := newUploadFixture(t)
	store.service = "https:simmer-relay:tls-upload"
	f.Must(f.Store.Create(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "simmer-system", Name: "simmer-relay"}}))
	f.Run(0, createLarge)
	store.wantUploads(f, 1)
}
