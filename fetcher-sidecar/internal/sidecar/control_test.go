package sidecar

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/testutil/certtest"
)

func wantCode(t *testing.T, what string, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func TestOnlyPoolctlIsAdmitted(t *testing.T) {
	p := newLoaderPod(t)
	plain := must(grpc.NewClient(p.cfg.Control.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer plain.Close()
	for name, client := range map[string]rpc.FetcherClient{
		"no TLS":         rpc.NewFetcherClient(plain),
		"no certificate": p.connect(&tls.Certificate{}),
		"a router":       p.connect(p.ca.Issue(principal.Router)),
		"a foreign CA":   p.connect(certtest.NewAuthority().Issue(principal.Poolctl)),
	} {
		_, err := client.Claim(p.ctx, hello())
		wantCode(t, name, err, codes.Unavailable)
	}
	if got := p.status(); got.GetClaim() != nil {
		t.Errorf("a stranger claimed the pod: %v", got)
	}
	p.claim(hello())
}

func TestNewRootsReplaceTheOldAndSurviveARestart(t *testing.T) {
	p := newLoaderPod(t)
	old, next := p.ca, certtest.NewAuthority()
	_, err := p.poolctl.Trust(p.ctx, &rpc.TrustRequest{Roots: []byte("not PEM")})
	wantCode(t, "bad roots", err, codes.InvalidArgument)
	must(p.connect(old.Issue(principal.Poolctl)).Trust(p.ctx, &rpc.TrustRequest{Roots: next.PEM}))

	p.ca = next
	for _, when := range []string{"at once", "after a restart"} {
		_, err = p.connect(old.Issue(principal.Poolctl)).Claim(p.ctx, hello())
		wantCode(t, "old CA "+when, err, codes.Unavailable)
		_, err = p.connect(next.Issue(principal.Poolctl)).Claim(p.ctx, hello())
		wantCode(t, "new CA "+when, err, codes.OK)
		p.restart()
	}
}

func TestOnlyTheFirstStatusHasTheCurrentToken(t *testing.T) {
	p := newLoaderPod(t)
	check(os.WriteFile(p.cfg.TokenFile, []byte("rotated\n"), 0o600))
	stream := must(p.poolctl.Watch(p.ctx, &rpc.WatchRequest{}))
	got := []*rpc.FetcherStatus{must(stream.Recv())}
	p.dialLoader("spare")
	got = append(got, must(stream.Recv()))

	runtime := &rpc.Runtime{Container: "runtime", Port: 8888, Loader: true, KnowsConfigAndBlob: true, KnowsCommand: true, FreesUpgradedCalls: true}
	want := []*rpc.FetcherStatus{{State: starting, Runtime: runtime, IdentityToken: "rotated"}, {State: spare, Runtime: runtime}}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("statuses (-want +got):\n%s", diff)
	}
}

func TestRacingClaimsHaveOneWinner(t *testing.T) {
	p := newLoaderPod(t)
	l := p.dialLoader("spare")
	var claimers sync.WaitGroup
	winners := make(chan string, 32)
	for i := range cap(winners) {
		claimers.Go(func() {
			req := hello()
			req.Claim.Token = fmt.Sprint("token-", i)
			req.Source = files("hello.py", req.GetClaim().GetToken())
			if _, err := p.poolctl.Claim(p.ctx, req); err == nil {
				winners <- req.GetClaim().GetToken()
			} else {
				wantCode(t, "a losing claim", err, codes.AlreadyExists)
			}
		})
	}
	claimers.Wait()
	if len(winners) != 1 {
		t.Fatalf("%d claims won", len(winners))
	}
	winner := <-winners
	if got := l.receive()["token"]; got != winner {
		t.Errorf("the loader got %v, but %s won", got, winner)
	}
	p.wantFile("deployarchive/hello.py", winner)
}

func TestAClaimHoldsForThePodsLife(t *testing.T) {
	p, _ := newServingPod(t)
	for range 2 {
		p.claim(hello())
		for name, change := range map[string]func(*rpc.Claim){
			"another token":    func(c *rpc.Claim) { c.Token = "other" },
			"another function": func(c *rpc.Claim) { c.FunctionUid = "other" },
			"another revision": func(c *rpc.Claim) { c.Revision = "other" },
		} {
			req := hello()
			change(req.GetClaim())
			_, err := p.poolctl.Claim(p.ctx, req)
			wantCode(t, name, err, codes.AlreadyExists)
		}
		p.restart()
	}
}

func TestARefusedCommandLeavesThePodSpare(t *testing.T) {
	p := newLoaderPod(t)
	p.dialLoader("spare")
	p.await(spare)
	_, err := p.poolctl.Claim(p.ctx, &rpc.ClaimRequest{})
	wantCode(t, "claim without a token", err, codes.InvalidArgument)
	_, err = p.poolctl.Retire(p.ctx, &rpc.RetireRequest{})
	wantCode(t, "retire", err, codes.FailedPrecondition)
	check(os.Remove(p.cfg.StateDir))
	_, err = p.poolctl.Claim(p.ctx, hello())
	wantCode(t, "claim that cannot be recorded", err, codes.Unknown)

	if got := p.status(); got.GetState() != spare || got.GetClaim() != nil {
		t.Errorf("got %v, want a spare pod", got)
	}
}

func TestARecordEmptiedByAPowerCutEndsThePod(t *testing.T) {
	p, _ := newServingPod(t)
	p.stop()
	check(os.Truncate(filepath.Join(p.cfg.StateDir, "claim"), 0))
	p.start()
	p.awaitFailure(api.ReasonLoadInterrupted, "lost its record")
	_, err := p.poolctl.Claim(p.ctx, hello())
	wantCode(t, "claim", err, codes.AlreadyExists)
}

func TestSilentCallersDoNotDelayShutdown(t *testing.T) {
	p := newLoaderPod(t)
	for _, address := range []net.Addr{p.cfg.Control.Addr(), p.cfg.Hooks.Addr(), &net.UnixAddr{Net: "unix", Name: p.controlAddress().Socket}} {
		defer must(net.Dial(address.Network(), address.String())).Close()
	}
	// Each port accepts in order, so these show that the callers have been accepted.
	must(must(p.connect(p.ca.Issue(principal.Poolctl)).Watch(p.ctx, &rpc.WatchRequest{})).Recv())
	if got := get(p.cfg.Hooks.Addr().String(), "/healthz"); got != http.StatusOK {
		t.Errorf("/healthz gave %d", got)
	}
	began := time.Now()
	p.stop()
	if took := time.Since(began); took > 2*time.Second {
		t.Errorf("stopping took %v", took)
	}
}

func get(address, path string) int {
	req := must(http.NewRequest(http.MethodGet, "http://"+address+path, nil))
	req.Close = true
	resp := must(http.DefaultClient.Do(req))
	defer resp.Body.Close()
	return resp.StatusCode
}
