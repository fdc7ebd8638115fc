package guard

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/routeauth"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fixture is the guard of one route.
type fixture struct {
	*Guard
	t     *testing.T
	set   *Set
	route *v1alpha1.Route
	key   routeauth.Key
}

func open(t *testing.T, config Config, spec v1alpha1.RouteSpec) *fixture {
	f := &fixture{t: t, set: NewSet(config), route: &v1alpha1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}, Spec: spec}}
	f.key, _ = routeauth.KeyOf(f.route)
	f.Guard = f.set.Open(t.Context(), f.route, nil)
	return f
}

func withAuth(auth v1alpha1.RouteAuth) v1alpha1.RouteSpec { return v1alpha1.RouteSpec{Auth: &auth} }

// setSecret takes names and values in turn.
func (f *fixture) setSecret(entries ...string) {
	data := map[string][]byte{}
	for i := 0; i < len(entries); i += 2 {
		data[entries[i]] = []byte(entries[i+1])
	}
	f.set.Set(f.key.Extract(data))
}

func request(body string, fields ...string) *Request {
	r := &Request{Header: http.Header{}, Body: func(int64) ([]byte, *Denial) { return []byte(body), nil }}
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func from(address string) *Request {
	r := request("")
	r.Peer = netip.MustParseAddr(address)
	r.Client = r.Peer
	return r
}

func (f *fixture) admits(r *Request, name string) Caller {
	f.t.Helper()
	caller, denial := f.Admit(f.t.Context(), r)
	if denial != nil || caller.Name != name {
		f.t.Errorf("got %+v, %+v; want the caller %q", caller, denial, name)
	}
	return caller
}

func (f *fixture) denies(r *Request, reason api.Reason, message string) *Denial {
	f.t.Helper()
	caller, denial := f.Admit(f.t.Context(), r)
	if denial == nil || denial.Reason != reason || !strings.Contains(denial.Message, message) {
		f.t.Fatalf("got %+v, %+v; want %s with %q", caller, denial, reason, message)
	}
	return denial
}

func (f *fixture) hasProblem(reason api.Reason, message string) {
	f.t.Helper()
	if got := f.Problem(); got == nil || got.Reason != reason || !strings.Contains(got.Message, message) {
		f.t.Errorf("got the problem %+v, want %s with %q", got, reason, message)
	}
}

var apiKeyAuth = v1alpha1.RouteAuth{APIKey: &v1alpha1.APIKeyAuth{SecretName: "keys"}}

func TestAPIKeyNamesItsCallerAndGoesNoFurther(t *testing.T) {
	f := open(t, Config{}, withAuth(apiKeyAuth))
	f.setSecret("ann", "one\n", "bob", "two", "nobody", "")
	for field, name := range map[string]string{"X-API-Key: one": "ann", "Authorization: bearer two": "bob"} {
		r := request("", field)
		f.admits(r, name)
		if len(r.Header) != 0 {
			t.Errorf("the function would see %v", r.Header)
		}
	}
	f.denies(request(""), api.ReasonUnauthorized, "needs an API key")
	f.denies(request("", "X-API-Key: "), api.ReasonUnauthorized, "needs an API key")
	f.denies(request("", "Authorization: Basic one"), api.ReasonUnauthorized, "needs an API key")
	f.denies(request("", "X-API-Key: on"), api.ReasonUnauthorized, "not valid")
	f.denies(request("", "X-API-Key: "+string(routeauth.Digest([]byte("one")))), api.ReasonUnauthorized, "not valid")

	f = open(t, Config{}, withAuth(v1alpha1.RouteAuth{APIKey: &v1alpha1.APIKeyAuth{SecretName: "keys", Header: "x-token"}}))
	f.setSecret("ann", "one")
	f.admits(request("", "X-Token: one"), "ann")
	f.denies(request("", "Authorization: Bearer one", "X-API-Key: one"), api.ReasonUnauthorized, "x-token")

	f = open(t, Config{}, withAuth(v1alpha1.RouteAuth{APIKey: &v1alpha1.APIKeyAuth{SecretName: "keys", Header: "authorization"}}))
	f.setSecret("ann", "one")
	for _, field := range []string{"Authorization: one", "Authorization: Bearer one"} {
		r := request("", field)
		f.admits(r, "ann")
		if len(r.Header) != 0 {
			t.Errorf("the function would see %v", r.Header)
		}
	}
}

func TestGuardFollowsItsSecretAndFailsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, Config{}, withAuth(apiKeyAuth))
		closed := func(reason api.Reason) {
			t.Helper()
			f.denies(request("", "X-API-Key: one"), api.ReasonAuthUnavailable, "")
			f.hasProblem(reason, `"keys"`)
		}
		closed(api.ReasonUpdating)

		f.setSecret("ann", "one")
		// This is what a new leader says before it has read the Secret.
		f.set.Set(f.key.Bare(rpc.CredentialState_CREDENTIAL_STATE_PENDING, ""))
		f.set.Retain(map[routeauth.Key]bool{f.key: true})
		f.admits(request("", "X-API-Key: one"), "ann")

		f.setSecret("ann", "rotated")
		f.denies(request("", "X-API-Key: one"), api.ReasonUnauthorized, "")
		f.setSecret()
		closed(api.ReasonInvalidSecret)
		f.set.Set(f.key.Bare(rpc.CredentialState_CREDENTIAL_STATE_MISSING, ""))
		closed(api.ReasonSecretNotFound)

		f.setSecret("ann", "one")
		f.set.Retain(nil)
		closed(api.ReasonUpdating)
		f.key.Namespace = "other"
		f.setSecret("ann", "one")
		closed(api.ReasonUpdating)
	})
}

func TestRouteMovesToAnotherSecretWithoutRefusingAnyone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, Config{}, withAuth(apiKeyAuth))
		time.AfterFunc(secretSyncTimeout/2, func() { f.setSecret("ann", "one") })
		f.admits(request("", "X-API-Key: one"), "ann")

		unused := f.key.Bare(rpc.CredentialState_CREDENTIAL_STATE_UNUSED, "")
		f.set.Set(unused)
		f.admits(request("", "X-API-Key: one"), "ann")
		f.setSecret("ann", "named again")
		time.Sleep(2 * secretSyncTimeout)
		f.admits(request("", "X-API-Key: named again"), "ann")

		f.set.Set(unused)
		time.Sleep(2 * secretSyncTimeout)
		f.denies(request("", "X-API-Key: named again"), api.ReasonAuthUnavailable, "")
	})
}
