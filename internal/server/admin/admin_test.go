package admin

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// An apiServer takes each token that starts with "user-" for a user of that name, and lets "user-prometheus…" get /metrics.
type apiServer struct {
	*fake.Clientset
	reviews       atomic.Int64
	down, revoked atomic.Bool
}

func newAPIServer() *apiServer {
	s := &apiServer{Clientset: &fake.Clientset{}}
	s.AddReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if s.down.Load() {
			return true, nil, errors.New("down")
		}
		object := action.(clienttesting.CreateAction).GetObject()
		switch review := object.(type) {
		case *authenticationv1.TokenReview:
			s.reviews.Add(1)
			review.Status.Authenticated, review.Status.User.Username = strings.HasPrefix(review.Spec.Token, "user-"), review.Spec.Token
		case *authorizationv1.SubjectAccessReview:
			review.Status.Allowed = strings.HasPrefix(review.Spec.User, "user-prometheus") && !s.revoked.Load() &&
				*review.Spec.NonResourceAttributes == authorizationv1.NonResourceAttributes{Verb: "get", Path: "/metrics"}
		}
		return true, object, nil
	})
	return s
}

func TestProbesAreOpenAndMetricsNeedTLSAndARight(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer donor.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := serve(listener, &tls.Config{Certificates: donor.TLS.Certificates}, newScrapers(t.Context(), newAPIServer()), func() {})
	defer server.Close()
	silent, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()

	for _, test := range []struct {
		scheme, path, token string
		want                int
	}{
		{"http", "/healthz", "", http.StatusOK},
		{"http", "/readyz", "", http.StatusServiceUnavailable},
		{"http", "/metrics", "user-prometheus", http.StatusForbidden},
		{"https", "/metrics", "", http.StatusUnauthorized},
		{"https", "/metrics", "made-up", http.StatusUnauthorized},
		{"https", "/metrics", "user-tenant", http.StatusForbidden},
		{"https", "/metrics", "user-prometheus", http.StatusOK},
		{"https", "/debug/pprof/", "user-prometheus", http.StatusNotFound},
	} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, test.scheme+"://"+listener.Addr().String()+test.path, nil)
		request.Header.Set("Authorization", "Bearer "+test.token)
		response, err := donor.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != test.want {
			t.Errorf("%+v: got %s", test, response.Status)
		}
	}
}

func scrape(s *scrapers, host int, token string) int {
	request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
	request.RemoteAddr = fmt.Sprintf("192.0.2.%d:1", host)
	request.Header.Set("Authorization", "Bearer "+token)
	recorder := httptest.NewRecorder()
	s.only(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(recorder, request)
	return recorder.Code
}

func TestVerdictIsKeptForAMinuteAndThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := newAPIServer()
		s := newScrapers(t.Context(), cluster)
		for i, step := range []struct {
			after         time.Duration
			down, revoked bool
			want          int
			reviews       int64
		}{
			{down: true, want: http.StatusServiceUnavailable},
			{want: http.StatusOK, reviews: 1},
			{after: reviewInterval - 1, want: http.StatusOK, reviews: 1},
			{after: outageGrace / 2, down: true, want: http.StatusOK, reviews: 1},
			{after: outageGrace / 2, down: true, want: http.StatusServiceUnavailable, reviews: 1},
			{want: http.StatusOK, reviews: 2},
			{after: reviewInterval, revoked: true, want: http.StatusForbidden, reviews: 3},
			{down: true, want: http.StatusServiceUnavailable, reviews: 3},
		} {
			time.Sleep(step.after)
			cluster.down.Store(step.down)
			cluster.revoked.Store(step.revoked)
			if got := scrape(s, 1, "user-prometheus"); got != step.want || cluster.reviews.Load() != step.reviews {
				t.Errorf("step %d: got %d after %d reviews, want %d after %d", i, got, cluster.reviews.Load(), step.want, step.reviews)
			}
		}
	})
}

func TestUnknownTokensNeitherFloodTheAPIServerNorLockOutAScraper(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const hosts, flood = 10, 2 * reviewInterval
		cluster := newAPIServer()
		s := newScrapers(t.Context(), cluster)
		scrape(s, 0, "user-prometheus")
		start := time.Now()
		for stranger := range 3 * hosts {
			go func() {
				for i := 0; time.Since(start) < flood; i++ {
					scrape(s, stranger%hosts, fmt.Sprint(stranger, "-", i))
					time.Sleep(200 * time.Millisecond)
				}
			}()
		}
		expectWithin := func(limit time.Duration, host int, token string) {
			t.Helper()
			asked := time.Now()
			if got := scrape(s, host, token); got != http.StatusOK || time.Since(asked) > limit {
				t.Errorf("%s got %d after %s, want 200 within %s", token, got, time.Since(asked), limit)
			}
		}
		time.Sleep(reviewInterval)
		expectWithin(0, 0, "user-prometheus") // It shares an unknown token's address, and is due for review.
		expectWithin((hosts+1)*time.Second/reviewsPerSecond, hosts, "user-prometheus-new")

		time.Sleep(flood)
		if got, most := cluster.reviews.Load(), int64(flood/time.Second*reviewsPerSecond+reviewBurst+hosts+2); got > most {
			t.Errorf("got %d reviews, want at most %d", got, most)
		}
	})
}
