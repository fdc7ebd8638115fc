package exchange

import (
	"errors"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/routeauth"
)

// A script is a stream that sends the named Secrets, "" for complete, and then ends.
type script struct {
	rpc.Credentials_FollowClient
	left []string
}

func (s *script) Recv() (*rpc.CredentialUpdate, error) {
	if len(s.left) == 0 {
		return nil, io.EOF
	}
	name := s.left[0]
	s.left = s.left[1:]
	return &rpc.CredentialUpdate{Credential: &rpc.Credential{Secret: name}, Complete: name == ""}, nil
}

type held map[routeauth.Key]bool

func (h held) Set(credential *rpc.Credential) { h[routeauth.KeyIn(credential)] = true }

func (h held) Retain(keys map[routeauth.Key]bool) {
	clear(h)
	for key := range keys {
		h[key] = true
	}
}

func TestCredentialsAreForgottenOnlyOnACompleteList(t *testing.T) {
	have := held{{Secret: "old"}: true}
	want := func(names ...string) {
		t.Helper()
		want := held{}
		for _, name := range names {
			want[routeauth.Key{Secret: name}] = true
		}
		if diff := cmp.Diff(want, have); diff != "" {
			t.Errorf("credentials (-want +got):\n%s", diff)
		}
	}
	c := &Client{Credentials: have}
	if _, err := c.syncCredentials(&script{left: []string{"a"}}); !errors.Is(err, io.EOF) {
		t.Errorf("got %v from a list that was cut short", err)
	}
	want("old", "a")

	follow, err := c.syncCredentials(&script{left: []string{"a", "", "b"}})
	if err != nil {
		t.Fatal(err)
	}
	want("a")
	if err := follow(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v from a stream that ended", err)
	}
	want("a", "b")
}
