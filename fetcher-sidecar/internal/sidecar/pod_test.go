package sidecar

import (
	"bytes"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/types/known/durationpb"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/testutil/certtest"
)

// waitTimeout bounds every wait for something that should happen.
const waitTimeout = 30 * time.Second

const (
	starting = rpc.FetcherStatus_STARTING
	spare    = rpc.FetcherStatus_SPARE
	loading  = rpc.FetcherStatus_LOADING
	serving  = rpc.FetcherStatus_SERVING
	failed   = rpc.FetcherStatus_FAILED
	retired  = rpc.FetcherStatus_RETIRED
)

func TestMain(m *testing.M) {
	playSupervisor()
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A pod is a fetcher with its volumes, and poolctl's connection to it.
type pod struct {
	t       *testing.T
	ctx     context.Context
	cfg     Config
	ca      certtest.Authority
	log     logBuffer
	poolctl rpc.FetcherClient
	stop    func()
}

// newPod starts a fetcher for the runtime that cfg describes.
func newPod(t *testing.T, cfg Config) *pod {
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	t.Cleanup(cancel)
	p := &pod{t: t, ctx: ctx, cfg: cfg, ca: certtest.NewAuthority()}
	p.cfg.SharedDir = t.TempDir()
	p.cfg.RuntimeContainer, p.cfg.Roots, p.cfg.StateDir = "runtime", p.ca.PEM, t.TempDir()
	p.cfg.TokenFile = filepath.Join(t.TempDir(), "token")
	check(os.WriteFile(p.cfg.TokenFile, []byte("pod-token"), 0o600))
	p.cfg.Log = slog.New(slog.NewTextHandler(&p.log, nil))
	if cfg.CallbackAddress == "" {
		p.cfg.CallbackAddress = "127.0.0.1:0"
	}
	p.start()
	return p
}

func listen() net.Listener {
	return must(net.Listen("tcp", "127.0.0.1:0"))
}

func portOf(l net.Listener) int {
	return l.Addr().(*net.TCPAddr).Port
}

// start returns once the fetcher answers.
func (p *pod) start() {
	p.t.Helper()
	p.launch()
	p.poolctl = p.connect(p.ca.Issue(principal.Poolctl))
	p.status()
}

func (p *pod) launch() {
	p.cfg.Control, p.cfg.Hooks = listen(), listen()
	ctx, cancel := context.WithCancel(p.ctx)
	done := make(chan error)
	go func(cfg Config) { done <- Run(ctx, cfg) }(p.cfg)
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			p.t.Errorf("the fetcher failed: %v", err)
		}
	})
	p.t.Cleanup(p.stop)
}

func (p *pod) restart() {
	p.t.Helper()
	p.stop()
	p.start()
}

func (p *pod) connect(certificate *tls.Certificate) rpc.FetcherClient {
	conn := must(grpc.NewClient(p.cfg.Control.Addr().String(), grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{
		InsecureSkipVerify: true,
		// Sent even if the fetcher names other CAs.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil },
	}))))
	p.t.Cleanup(func() { conn.Close() })
	return rpc.NewFetcherClient(conn)
}

func (p *pod) watchUntil(done func(*rpc.FetcherStatus) bool) *rpc.FetcherStatus {
	p.t.Helper()
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	stream, err := p.poolctl.Watch(ctx, &rpc.WatchRequest{})
	for err == nil {
		var status *rpc.FetcherStatus
		status, err = stream.Recv()
		if err == nil && done(status) {
			return status
		}
	}
	p.t.Fatalf("watch: %v\n%s", err, p.log.String())
	return nil
}

func (p *pod) status() *rpc.FetcherStatus {
	p.t.Helper()
	return p.watchUntil(func(*rpc.FetcherStatus) bool { return true })
}

func (p *pod) await(state rpc.FetcherStatus_State) *rpc.FetcherStatus {
	p.t.Helper()
	got := p.watchUntil(func(s *rpc.FetcherStatus) bool { return s.GetState() == state || s.GetState() >= failed })
	if got.GetState() != state {
		p.t.Fatalf("got %v, want %v", got, state)
	}
	return got
}

func (p *pod) awaitFailure(reason api.Reason, inSummary string) *rpc.Failure {
	p.t.Helper()
	got := p.await(failed).GetFailure()
	if got.GetReason() != string(reason) || !strings.Contains(got.GetSummary(), inSummary) {
		p.t.Fatalf("got %v, want %s with %q", got, reason, inSummary)
	}
	return got
}

func (p *pod) claim(req *rpc.ClaimRequest) {
	p.t.Helper()
	if _, err := p.poolctl.Claim(p.ctx, req); err != nil {
		p.t.Fatalf("claim: %v", err)
	}
}

func (p *pod) retire() bool {
	return must(p.poolctl.Retire(p.ctx, &rpc.RetireRequest{IdleFor: durationpb.New(0)})).GetRetired()
}

func (p *pod) shared(name string) string {
	return filepath.Join(p.cfg.SharedDir, name)
}

func (p *pod) wantFile(name, content string) {
	p.t.Helper()
	if got, err := os.ReadFile(p.shared(name)); err != nil || string(got) != content {
		p.t.Errorf("%s holds %.50q (error %v), want %.50q", name, got, err, content)
	}
}

// hello is a claim of the function hello.
func hello() *rpc.ClaimRequest {
	return &rpc.ClaimRequest{
		Claim: &rpc.Claim{
			Token: "secret-token", FunctionName: "hello", FunctionNamespace: "shop", FunctionUid: "uid-1", Revision: "r1",
			Concurrency: 16, Timeout: durationpb.New(45 * time.Second), LoadTimeout: durationpb.New(time.Minute),
		},
		Source: files("hello.py", "code"),
	}
}

func files(namesAndContents ...string) *rpc.Source {
	source := &rpc.Source{Files: map[string][]byte{}}
	for i := 0; i < len(namesAndContents); i += 2 {
		source.Files[namesAndContents[i]] = []byte(namesAndContents[i+1])
	}
	return source
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
