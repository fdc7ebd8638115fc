//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

func TestExamplesWorkAsTheirReadmesSay(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("python", harness.Python, 1)

	t.Run("hello", func(t *testing.T) { newReader(t, h).followPage("examples/hello/README.md") })

	t.Run("notifier", func(t *testing.T) {
		h := h.For(t)
		chat := newInbox(h, func(string) string { return "ok" })
		newReader(t, h, "CHAT_WEBHOOK_URL="+chat.URL, "NAMESPACE="+h.Namespace).followPage("examples/notifier/README.md")
		if got, want := chat.await(h, "shop"), fmt.Sprintf(`{"text": "New Service %s/shop (ClusterIP), ports: 80"}`, h.Namespace); got != want {
			t.Errorf("the chat got %s, want %s", got, want)
		}
	})

	t.Run("webhook", func(t *testing.T) {
		h := h.For(t)
		if got := newReader(t, h, "WEBHOOK_SECRET=sesame-sesame-sesame").followPage("examples/webhook/README.md"); !strings.Contains(got, `"shop/cart"`) {
			t.Errorf("the commands printed\n%s", got)
		}
		forged := h.Call(harness.Request{
			Method: http.MethodPost, Path: h.Path("hooks/github"), Body: "{}",
			Header: http.Header{"X-Hub-Signature-256": {"sha256=" + strings.Repeat("0", 64)}},
		})
		if forged.Reason() != api.ReasonUnauthorized {
			t.Errorf("a forged event got %s", forged)
		}
	})

	t.Run("nightly", func(t *testing.T) {
		h := h.For(t)
		requests := make(chan string, 10)
		records := h.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { requests <- r.Method + " " + r.URL.RawQuery }))
		deletion := func() string { return "DELETE before=" + time.Now().UTC().AddDate(0, 0, -30).Format(time.DateOnly) }
		earliest := deletion() // Midnight may pass.
		printed := newReader(t, h, "RECORDS_URL="+records).followPage("examples/nightly/README.md")
		if !strings.Contains(printed, "HTTP 204") || !strings.Contains(printed, ":15:00Z") || len(requests) == 0 {
			t.Fatalf("want a call that succeeded, and the next tick; the commands printed\n%s", printed)
		}
		if got := <-requests; got != earliest && got != deletion() {
			t.Errorf("the service got %s, want %s", got, earliest)
		}
		h.Simmer("trigger", "delete", "nightly")
		if got := h.Simmer("trigger", "list", "--output=name"); strings.Contains(got, "nightly") {
			t.Errorf("the deleted trigger is listed:\n%s", got)
		}
	})
}
