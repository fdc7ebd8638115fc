package storeclient

import (
	"crypto/tls"
	"testing"
	"time"

	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/testutil/certtest"
)

type identity struct{ certtest.Authority }

func (i identity) Certificate() *tls.Certificate { return i.Issue(principal.Builder) }

func (i identity) Roots() ([]byte, <-chan struct{}) { return i.PEM, nil }

func TestJobsTicketsAreOnlyForPods(t *testing.T) {
	c := New("store:8443", identity{certtest.NewAuthority()})
	for _, access := range []*prepare.Store{{Namespace: "shop", Digest: "source"}, {Namespace: "shop", Key: "build"}} {
		if err := c.Delegate(access, time.Minute); err != nil {
			t.Fatal(err)
		}
		if grant, err := blobs.Verify(access.Ticket, []byte(access.Roots), time.Now()); err != nil || !grant.PodOnly {
			t.Errorf("got the grant %+v and %v, want one for pods alone", grant, err)
		}
	}
}
