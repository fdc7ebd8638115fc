package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"simmer.dev/simmer/internal/rpc"
)

func (r *rig) overHTTP2(method string, body io.Reader) (*http.Response, error) {
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	r.t.Cleanup(transport.CloseIdleConnections)
	request, err := http.NewRequestWithContext(r.t.Context(), method, "http://"+r.address, body)
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(request)
}

func TestHTTP2CallOutlastsTheClientTimeoutWhileItsCallerIsNotToBlame(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	outlast := func() { <-time.After(timeout + brief) }
	r := newRig(t, func(s *settings) { s.ClientTimeout = timeout })
	p := r.pod(token, func(w http.ResponseWriter, request *http.Request) {
		echo(w, request)
		_ = http.NewResponseController(w).Flush()
		outlast()
		w.Write([]byte("!"))
		w.Header().Set(http.TrailerPrefix+"Checksum", "1")
	})
	go func() {
		outlast()
		r.grant(p)
	}()

	// It is larger than the stream's buffer, so it is still on its way while the call waits.
	body := strings.Repeat("x", 2<<20)
	response, err := r.overHTTP2(http.MethodPost, io.MultiReader(strings.NewReader(body)))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(response.Body); err != nil || string(got) != body+"!" || response.Trailer.Get("Checksum") != "1" {
		t.Errorf("got %s with %.80q (%d bytes) and the trailer %v, %v", response.Status, got, len(got), response.Trailer, err)
	}
}

func TestHTTP2CallerThatStallsLosesItsSlot(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(s *settings) { s.ClientTimeout = time.Second })
	p := r.pod(token, func(w http.ResponseWriter, request *http.Request) {
		for _, err := io.Copy(io.Discard, request.Body); err == nil; {
			_, err = w.Write(make([]byte, 64<<10))
		}
	})
	r.grant(p)

	unread, err := r.overHTTP2(http.MethodGet, nil)
	if err != nil {
		t.Fatal(err)
	}
	r.wantFault(p, rpc.Fault_FAULT_NONE)
	if _, err := io.Copy(io.Discard, unread.Body); err == nil {
		t.Error("a response that was cut off looks whole")
	}

	silent, never := io.Pipe()
	defer never.Close()
	response, err := r.overHTTP2(http.MethodPost, silent)
	if err != nil || response.StatusCode != http.StatusRequestTimeout {
		t.Fatalf("got %+v, %v; want 408", response, err)
	}
	_ = response.Body.Close()
}

// Some proxies send the field in place of :authority, or beside it.
func TestHTTP2HostFieldIsNotSentTwice(t *testing.T) {
	r := newRig(t)
	seen := r.spy(token)
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.ProtoMajor, request.ProtoMinor = 2, 0
	request.Header.Set("Host", request.Host)
	response := httptest.NewRecorder()
	r.handler.ServeHTTP(response, request)
	if response.Code != http.StatusOK {
		t.Fatalf("got %d %s", response.Code, response.Body)
	}
	equal(t, "host", receive(t, seen).Host, request.Host)
}

func TestHTTP2RequestCannotRewriteTheRequestLine(t *testing.T) {
	for _, test := range []struct {
		method, host, query string
		want                bool
	}{
		{"M-SEARCH", "a.example:80", "a=b%20c", true},
		{"POST /specialize?", "a.example", "", false},
		{"GET", "a b", "", false},
		{"GET", "a.example", "a HTTP/1.0", false},
	} {
		if got := fitsHTTP1(&http.Request{ProtoMajor: 2, Method: test.method, Host: test.host, URL: &url.URL{RawQuery: test.query}}); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
