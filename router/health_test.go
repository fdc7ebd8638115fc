package router

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-logr/logr"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/router/internal/proxy"
	"simmer.dev/simmer/router/internal/telemetry"
)

// The proxy has no routes here, and would panic if it looked for one.
func TestHealthPathIsOneThatNoRouteCanHave(t *testing.T) {
	calls := &proxy.Handler{Log: logr.Discard(), Recorder: telemetry.NewRecorder(t.Context()), Limits: proxy.Limits{MaxHeaderBytes: 1 << 10}}
	get := func(handler http.Handler, path string) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		return w
	}
	if got := get(calls, healthPath).Header().Get(api.HeaderError); got != string(api.ReasonBadRequest) {
		t.Errorf("the proxy answers %s with the reason %q, want it refused", healthPath, got)
	}
	public := withHealth(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }, calls)
	for path, want := range map[string]int{healthPath: http.StatusTeapot, healthPath + "/more": http.StatusBadRequest} {
		if got := get(public, path).Code; got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}
