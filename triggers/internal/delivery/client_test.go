package delivery

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/testutil/nodetest"
)

func serve(t *testing.T, router http.HandlerFunc) *Client {
	t.Helper()
	client, _ := serveOnNode(t, router)
	return client
}

func serveOnNode(t *testing.T, router http.HandlerFunc) (*Client, *nodetest.Node) {
	t.Helper()
	server := httptest.NewUnstartedServer(router)
	server.EnableHTTP2, server.Config.MaxHeaderBytes = true, 32<<10
	server.StartTLS()
	t.Cleanup(server.Close)
	node := nodetest.Before(t, server.Listener.Addr().String())
	return NewClient(node.Address, server.Client().Transport.(*http.Transport).TLSClientConfig), node
}

func TestFrozenRouterIsGivenUpAndASlowFunctionIsNot(t *testing.T) {
	t.Parallel()
	arrived, release := make(chan struct{}), make(chan struct{})
	function := func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}
	begin := func(client *Client) <-chan Result {
		result := make(chan Result, 1)
		// The body fills its window, since the function reads none of it.
		go func() { result <- client.Send(t.Context(), Target{}, Event{Body: make([]byte, 4<<20)}) }()
		<-arrived
		return result
	}
	slow := begin(serve(t, function))
	client, node := serveOnNode(t, function)
	lost := begin(client)
	node.Freeze()
	select {
	case got := <-lost:
		if !new(Outages).Record(got) {
			t.Errorf("got %+v, want an outage", got)
		}
	case <-time.After(2 * silenceLimit):
		t.Fatal("the call still waits for a frozen router")
	}
	close(release)
	if got := <-slow; !got.OK() {
		t.Errorf("the call that began first, at a router that is well, got %+v", got)
	}
}

func TestCallsAtOnceHaveAConnectionEachAndLaterOnesReuseThem(t *testing.T) {
	const calls = 3
	var arrived sync.WaitGroup
	var peers sync.Map
	client := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		peers.Store(r.RemoteAddr, true)
		arrived.Done()
		arrived.Wait()
	})
	for range 2 {
		var round sync.WaitGroup
		arrived.Add(calls)
		for range calls {
			round.Go(func() { client.Send(t.Context(), Target{}, Event{}) })
		}
		round.Wait()
	}
	connections := 0
	for range peers.Range {
		connections++
	}
	if connections != calls {
		t.Errorf("two rounds of %d calls used %d connections, want %[1]d", calls, connections)
	}
}

func TestEventWithTooManyHeadersIsNotTriedAgain(t *testing.T) {
	client := serve(t, func(http.ResponseWriter, *http.Request) {})
	client.Send(t.Context(), Target{}, Event{}) // It learns the router's limit.
	got := client.Send(t.Context(), Target{}, Event{Header: http.Header{"Large": {strings.Repeat("x", 1<<20)}}})
	if got.Reason != api.ReasonHeadersTooLarge || got.Retryable() {
		t.Errorf("got %+v, want %s for good", got, api.ReasonHeadersTooLarge)
	}
}

func TestEventIsSentInBinaryMode(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if got, want := r.Method+" "+r.RequestURI+" "+string(body), "PUT /a%2Fb?c=d hello"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		r.Header.Del("User-Agent")
		want := http.Header{
			"Ce-Specversion": {"1.0"}, "Ce-Id": {"a%20%22b%22%25"}, "Ce-Source": {"/s"}, "Ce-Type": {"t"},
			"Ce-Subject": {"caf%C3%A9"}, "Ce-Time": {"2030-01-02T02:04:05Z"},
			"Content-Length": {"5"}, "Tenant": {"a", "b"}, rpc.HeaderFunction: {"shop/hello"},
		}
		if diff := cmp.Diff(want, r.Header); diff != "" {
			t.Errorf("header (-want +got):\n%s", diff)
		}
		w.Write([]byte("thanks"))
	})
	result := client.Send(t.Context(), Target{Namespace: "shop", Function: "hello", Method: http.MethodPut, Path: "/a%2Fb?c=d"}, Event{
		ID: `a "b"%`, Source: "/s", Type: "t", Subject: "café", Time: time.Date(2030, 1, 2, 3, 4, 5, 0, time.FixedZone("", 3600)),
		Header: http.Header{
			"tenant": {"a", "two\nlines", "b"}, "bad name": {"x"}, "upgrade": {"websocket"},
			"ce-id": {"other"}, "x-simmer-function": {"bank/vault"},
		},
		Body: []byte("hello"),
	})
	if !result.OK() || string(result.Body) != "thanks" {
		t.Errorf("got %+v, want thanks", result)
	}
}

func TestReasonOfEachAnswer(t *testing.T) {
	answer := func(status int, reason api.Reason, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(api.HeaderError, string(reason))
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			w.Write([]byte(body))
		}
	}
	for name, tc := range map[string]struct {
		router    http.HandlerFunc
		reason    api.Reason
		message   string
		retryable bool
	}{
		"accepted":         {router: answer(202, "", "")},
		"redirected":       {answer(302, "", ""), api.ReasonFunctionRefused, "answered 302", false},
		"refused":          {answer(404, "", "no such\norder\n"), api.ReasonFunctionRefused, `answered 404: "no such\norder"`, false},
		"too slow":         {answer(408, "", ""), api.ReasonFunctionRefused, "answered 408", true},
		"too early":        {answer(425, "", ""), api.ReasonFunctionRefused, "answered 425", true},
		"too many":         {answer(429, "", ""), api.ReasonFunctionRefused, "answered 429", true},
		"feigned poolctl":  {answer(500, api.ReasonPoolctlUnavailable, ""), api.ReasonFunctionError, "answered 500", true},
		"failed":           {answer(500, "", ""), api.ReasonFunctionError, "answered 500", true},
		"unknown function": {answer(404, api.ReasonFunctionNotFound, `{"message":"not yet"}`), api.ReasonFunctionNotFound, "not yet", true},
		"too large":        {answer(413, api.ReasonBodyTooLarge, `{"message":"big"}`), api.ReasonBodyTooLarge, "big", false},
		"feigned cut":      {answer(400, api.ReasonInterrupted, ""), api.ReasonFunctionRefused, "answered 400", false},
		"feigned outage":   {answer(500, api.ReasonRouterUnreachable, ""), api.ReasonFunctionError, "answered 500", true},
		"not a code":       {answer(500, api.Reason(strings.Repeat("X", 1<<16)), ""), api.ReasonFunctionError, "answered 500", true},
		"no answer":        {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, api.ReasonRouterUnreachable, "no answer", true},
		"half an answer": {func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}, api.ReasonInstanceLost, "broke off", true},
	} {
		t.Run(name, func(t *testing.T) {
			got := serve(t, tc.router).Send(t.Context(), Target{}, Event{})
			if got.Reason != tc.reason || !strings.Contains(got.Message, tc.message) || got.Retryable() != tc.retryable {
				t.Errorf("got %+v, retryable %t; want %q, %q, retryable %t", got, got.Retryable(), tc.reason, tc.message, tc.retryable)
			}
		})
	}
}

func TestLongAnswerIsCut(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Write(make([]byte, MaxResponseBytes+1)) })
	for wanted, want := range map[bool]int{true: MaxResponseBytes, false: minResponseBytes} {
		if got := client.Send(t.Context(), Target{WantsBody: wanted}, Event{}); !got.OK() || !got.Truncated || len(got.Body) != want {
			t.Errorf("got the reason %q and %d bytes, truncated %t; want %d", got.Reason, len(got.Body), got.Truncated, want)
		}
	}
}

func TestOnlyAnOutageNeverCountsAsAnAttempt(t *testing.T) {
	const calls = 2 * maxDropped
	closed := httptest.NewTLSServer(nil)
	closed.Close()
	for name, tc := range map[string]struct {
		client *Client
		want   int
	}{
		"no router": {NewClient(closed.Listener.Addr().String(), closed.TLS), calls},
		"no answer": {serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), maxDropped},
		"a cut body": {serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Write([]byte("chunk"))
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}), 0},
	} {
		var outages Outages
		excused := 0
		for range calls {
			if outages.Record(tc.client.Send(t.Context(), Target{}, Event{})) {
				excused++
			}
		}
		if excused != tc.want {
			t.Errorf("%s: %d of %d calls are excused, want %d", name, excused, calls, tc.want)
		}
	}
}

func TestRetryAfterLengthensTheWaitUpToAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
		for value, want := range map[string]time.Duration{
			"90": 90 * time.Second, in(5 * time.Minute): 5 * time.Minute,
			"86400": time.Hour, strings.Repeat("9", 30): time.Hour, in(48 * time.Hour): time.Hour,
			"": 0, "0": 0, "-5": 0, "soon": 0, in(-time.Hour): 0,
		} {
			got := NewBackoff(nil).DelayAfter(1, Result{Header: http.Header{"Retry-After": {value}}})
			if usual := got >= 800*time.Millisecond && got <= time.Second; want == 0 && !usual || want > 0 && got != want {
				t.Errorf("%q: got %s, want %s, or the usual wait for none", value, got, want)
			}
		}
	})
}

func TestWaitsDoubleUpToTheLongest(t *testing.T) {
	slow := &v1alpha1.Retry{Backoff: &metav1.Duration{Duration: time.Hour}}
	for _, tc := range []struct {
		retry  *v1alpha1.Retry
		failed int
		want   time.Duration
	}{{nil, 1, time.Second}, {nil, 4, 8 * time.Second}, {nil, 1000, time.Minute}, {slow, 3, time.Hour}} {
		if got := NewBackoff(tc.retry).Delay(tc.failed); got > tc.want || got < tc.want*4/5 {
			t.Errorf("after %d failures: got %s, want %s or up to a fifth less", tc.failed, got, tc.want)
		}
	}
}
