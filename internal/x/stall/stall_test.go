package stall

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlySilenceEndsAnExchange(t *testing.T) {
	const limit, step, bodyBytes = 10 * time.Second, 6 * time.Second, 1 << 20
	const head = "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n"
	for name, tc := range map[string]struct {
		// The server takes so many quarters of the request, and then sends the parts, with a step before each.
		quarters    int
		parts       []string
		readerPause time.Duration
		// stallsAt is zero if the exchange must succeed.
		stallsAt time.Duration
	}{
		"slow throughout":  {quarters: 4, parts: []string{head, "a", "b", "c"}},
		"slow reader":      {quarters: 4, parts: []string{head, "abc"}, readerPause: time.Hour},
		"takes nothing":    {stallsAt: limit},
		"takes half":       {quarters: 2, stallsAt: 2*step + limit},
		"does not answer":  {quarters: 4, stallsAt: 4*step + limit},
		"stops in the end": {quarters: 4, parts: []string{head, "a"}, stallsAt: 6*step + limit},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, server := net.Pipe()
				defer server.Close()
				go func() {
					for quarter := range tc.quarters {
						time.Sleep(step)
						_, _ = io.CopyN(io.Discard, server, bodyBytes/4)
						if quarter == 3 {
							go func() { _, _ = io.Copy(io.Discard, server) }() // as much as the head took
						}
					}
					for _, part := range tc.parts {
						time.Sleep(step)
						_, _ = io.WriteString(server, part)
					}
				}()
				transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return client, nil }}
				request, _ := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://pipe", strings.NewReader(strings.Repeat("x", bodyBytes)))
				start := time.Now()
				var body []byte
				response, err := Do(transport.RoundTrip, request, limit)
				if err == nil {
					defer response.Body.Close()
					time.Sleep(tc.readerPause)
					body, err = io.ReadAll(response.Body)
				}
				if tc.stallsAt == 0 && (err != nil || string(body) != "abc") {
					t.Errorf("got %q and %v, want abc", body, err)
				}
				if took := time.Since(start); tc.stallsAt != 0 && (!errors.Is(err, ErrStalled) || took != tc.stallsAt) {
					t.Errorf("got %v after %s, want a stall after %s", err, took, tc.stallsAt)
				}
			})
		})
	}
}
