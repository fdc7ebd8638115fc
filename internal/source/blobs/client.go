package blobs

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/x/hedge"
	"simmer.dev/simmer/internal/x/stall"
)

// dialTimeout is short because a Service may drop packets while its pod is replaced.
const dialTimeout = 3 * time.Second

// How long the store may be silent before a client takes it for lost. A write may wait
// a minute for its turn, and is answered only when all of it is durable.
const (
	readSilence  = 10 * time.Second // +limit=store-read-silence
	writeSilence = 2 * time.Minute  // +limit=store-write-silence
)

// Do is send(request), for a request to the store, but fails with stall.ErrStalled if the store goes silent.
func Do(send func(*http.Request) (*http.Response, error), request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPut {
		return stall.Do(send, request, writeSilence)
	}
	return stall.Do(send, request, readSilence)
}

// A Client talks to the store. It tries each request once, and is safe for concurrent use.
type Client struct {
	address   string
	transport *http.Transport
	podToken  string
}

// NewClient returns a client of the store at a host and port. Each connection
// is checked against what roots then returns, in PEM.
func NewClient(address string, roots func() []byte) *Client {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		dialer := tls.Dialer{
			// The probes find a store that died with its node sooner than writeSilence does.
			NetDialer: &net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 5}},
			Config:    &tls.Config{MinVersion: tls.VersionTLS13, ServerName: principal.Store, RootCAs: poolOf(roots())},
		}
		return hedge.Dial(ctx, dialTimeout, func(ctx context.Context) (net.Conn, error) { return dialer.DialContext(ctx, network, address) })
	}
	return &Client{address: address, transport: &http.Transport{
		DialTLSContext: dial, DisableCompression: true, IdleConnTimeout: 30 * time.Second, ExpectContinueTimeout: 5 * time.Second,
	}}
}

// AsPod returns a client that shares c's connections, and sends a pod's token with each ticket.
func (c *Client) AsPod(token string) *Client {
	return &Client{address: c.address, transport: c.transport, podToken: token}
}

// Close closes the connections that are idle.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
}

// Get reads a blob. If the content does not match the digest, the reader ends
// with ErrChecksum in place of io.EOF.
func (c *Client) Get(ctx context.Context, ticket, namespace, digest string) (io.ReadCloser, error) {
	resp, err := c.do(ctx, http.MethodGet, Path(BlobPath, namespace, digest), ticket, nil) //nolint:bodyclose // The caller does.
	if err != nil {
		return nil, err
	}
	return &verifier{ReadCloser: resp.Body, hash: sha256.New(), digest: digest}, nil
}

// Stat returns a blob's size, or ErrNotFound. The store then keeps the blob for
// its grace period, in which the caller can name it in a Function.
func (c *Client) Stat(ctx context.Context, ticket, namespace, digest string) (size int64, err error) {
	resp, err := c.do(ctx, http.MethodHead, Path(BlobPath, namespace, digest), ticket, nil)
	if err != nil {
		return 0, err
	}
	return resp.ContentLength, resp.Body.Close()
}

// Put stores content under a key, durably, and returns what the key then stands
// for: if it had content before, that stays. Nothing is stored if content fails.
// A file must be at its start.
func (c *Client) Put(ctx context.Context, ticket, namespace, key string, content io.Reader) (Result, error) {
	return readResult(c.do(ctx, http.MethodPut, Path(KeyPath, namespace, key), ticket, content))
}

// Lookup returns what a key stands for, or ErrNotFound. It keeps the blob as Stat does.
func (c *Client) Lookup(ctx context.Context, ticket, namespace, key string) (Result, error) {
	return readResult(c.do(ctx, http.MethodGet, Path(KeyPath, namespace, key), ticket, nil))
}

// Path fills the wildcards of one of the store's paths, in order.
func Path(pattern string, values ...string) string {
	segments := strings.Split(pattern, "/")
	for i, segment := range segments {
		if strings.HasPrefix(segment, "{") {
			segments[i], values = url.PathEscape(values[0]), values[1:]
		}
	}
	return strings.Join(segments, "/")
}

func (c *Client) do(ctx context.Context, method, path, ticket string, content io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, "https://"+c.address+path, content)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+ticket)
	if c.podToken != "" {
		req.Header.Set(TokenHeader, c.podToken)
	}
	if content != nil {
		req.Body = io.NopCloser(content) // It is the caller's to close.
		if file, ok := content.(fs.File); ok {
			// The store makes room only for content whose size it knows.
			if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
				req.ContentLength = info.Size()
			}
		}
		req.Header.Set("Expect", "100-continue")
	}
	resp, err := Do(c.transport.RoundTrip, req)
	if err != nil {
		c.Close() // They may lead to the same replica.
		return nil, fmt.Errorf("reach the store at %s: %w", c.address, err)
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, ReadRefusal(resp)
	}
	return resp, nil
}

func readResult(resp *http.Response, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	defer resp.Body.Close()
	var result Result
	if err := json.NewDecoder(resp.Body).Decode(&result); err != nil {
		return Result{}, fmt.Errorf("read the store's answer: %w", err)
	}
	return result, nil
}

type verifier struct {
	io.ReadCloser
	hash   hash.Hash
	digest string
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.hash.Write(p[:n])
	if errors.Is(err, io.EOF) {
		if got := Digest(v.hash); got != v.digest {
			err = fmt.Errorf("%w: it is %s, not %s", ErrChecksum, got, v.digest)
		}
	}
	return n, err
}
