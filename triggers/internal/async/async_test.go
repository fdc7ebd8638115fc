package async

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/async"
	"simmer.dev/simmer/triggers/internal/delivery"
)

func TestWhichAnswersAreRetried(t *testing.T) {
	w := &Worker{Backoff: delivery.NewBackoff(&v1alpha1.Retry{MaxAttempts: 3})}
	for _, test := range []struct {
		status  int
		reason  api.Reason
		attempt int
		want    string
	}{
		{204, "", 1, "done"},
		{200, "", 4, "done"},
		{303, api.ReasonFunctionRefused, 1, "done"},
		{301, api.ReasonFunctionRefused, 1, "dead"},
		{308, api.ReasonFunctionRefused, 1, "dead"},
		{400, api.ReasonFunctionRefused, 1, "dead"},
		{404, api.ReasonFunctionRefused, 1, "dead"},
		{429, api.ReasonFunctionRefused, 2, "retry"},
		{429, api.ReasonFunctionRefused, 3, "dead"},
		{404, api.ReasonFunctionNotFound, 1, "retry"},
		{500, api.ReasonFunctionError, 2, "retry"},
		{500, api.ReasonFunctionError, 3, "dead"},
		{0, api.ReasonInterrupted, 3, "retry"},
	} {
		got, outcome := "done", w.outcomeOf(delivery.Result{StatusCode: test.status, Reason: test.reason}, test.attempt)
		if outcome.RetryAfter > 0 {
			got = "retry"
		} else if outcome.Failure != nil {
			got = "dead"
		}
		if got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	w := &Worker{Backoff: delivery.NewBackoff(nil)}
	busy := delivery.Result{StatusCode: 429, Reason: api.ReasonFunctionRefused, Header: http.Header{"Retry-After": {"120"}}}
	if got := w.outcomeOf(busy, 1); got.RetryAfter != 2*time.Minute {
		t.Errorf("got %+v, want a retry in two minutes", got)
	}
}

func TestOutageUsesUpNoAttempt(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var requests atomic.Int32
	router := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.Header().Set(api.HeaderError, string(api.ReasonPoolctlUnavailable))
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			w.Write([]byte(r.Header.Get(api.HeaderAttempt)))
		default:
			stop()
			panic(http.ErrAbortHandler)
		}
	}))
	defer router.Close()
	w := &Worker{
		Router:  delivery.NewClient(router.Listener.Addr().String(), router.Client().Transport.(*http.Transport).TLSClientConfig),
		Backoff: delivery.NewBackoff(&v1alpha1.Retry{MaxAttempts: 1, Backoff: &metav1.Duration{Duration: time.Millisecond}}),
	}
	call := &async.Call{Header: http.Header{}}
	if got := w.attempt(ctx, call, 1); !got.OK() || string(got.Body) != "1" {
		t.Errorf("got %+v, want attempt 1 to succeed", got)
	}
	if got := w.attempt(ctx, call, 1); got.Reason != api.ReasonInterrupted {
		t.Errorf("got %+v from a worker that is stopped in an outage, want the call handed back", got)
	}
}

func TestCallThatIsACloudEventKeepsItsIdentity(t *testing.T) {
	router := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Write(fmt.Append(nil, r.Header[api.HeaderAsyncID], r.Header["Ce-Id"], r.Header["Ce-Type"], len(r.Header["Ce-Time"])))
	}))
	defer router.Close()
	w := &Worker{Router: delivery.NewClient(router.Listener.Addr().String(), router.Client().Transport.(*http.Transport).TLSClientConfig)}
	for want, header := range map[string]http.Header{
		"[call] [own%20id] [sold] 0":          {"Ce-Id": {"own%20id"}, "Ce-Source": {"/till"}, "Ce-Type": {"sold"}},
		"[call] [call] [" + eventType + "] 1": {"Ce-Type": {"sold"}},
	} {
		if got := w.send(t.Context(), &async.Call{ID: "call", Accepted: time.Now(), Header: header}, 1); string(got.Body) != want {
			t.Errorf("got %q (%s), want %q", got.Body, got.Message, want)
		}
	}
}
