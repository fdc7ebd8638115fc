package guard

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/rpc"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/routeauth"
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

func (f *fixture) denies(r *Request, reason api.Reason, words string) *Denial {
	f.t.Helper()
	caller, denial := f.Admit(f.t.Context(), r)
	if denial == nil || denial.Reason != reason || !strings.Contains(denial.Message, words) {
		f.t.Fatalf("got %+v, %+v; want %s with %q", caller, denial, reason, words)
	}
	return denial
}

func (f *fixture) hasProblem(reason api.Reason, words string) {
	f.t.Helper()
	if got := f.Problem(); got == nil || got.Reason != reason || !strings.Contains(got.Message, words) {
		f.t.Errorf("got the problem %+v, want %s with %q", got, reason, words)
	}
}

var apiKeyAuth = v1alpha1.RouteAuth{APIKey: &v1alpha1.APIKeyAuth{SecretName: "keys"}}

func TestAPIKeyNamesItsCallerAndGoesNoFurther(t *testing.T) {
	f := open(t, Config{}, withAuth(apiKeyAuth))
	f.setSecret("ann", "one\n", "bob", "two", "nobody", "")
	for field, name := range map[string]string{"X-API-Key: one": "ann", "Authorization: bearer two": "bob"} {
		r := request("", field)
		if f.admits(r, name); len(r.Header) != 0 {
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
		if f.admits(r, "ann"); len(r.Header) != 0 {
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
		f.set.Keep(map[routeauth.Key]bool{f.key: true})
		f.admits(request("", "X-API-Key: one"), "ann")

		f.setSecret("ann", "rotated")
		f.denies(request("", "X-API-Key: one"), api.ReasonUnauthorized, "")
		f.setSecret()
		closed(api.ReasonInvalidSecret)
		f.set.Set(f.key.Bare(rpc.CredentialState_CREDENTIAL_STATE_MISSING, ""))
		closed(api.ReasonSecretNotFound)

		f.setSecret("ann", "one")
		f.set.Keep(nil)
		closed(api.ReasonUpdating)
		f.key.Namespace = "other"
		f.setSecret("ann", "one")
		closed(api.ReasonUpdating)
	})
}

func TestRouteMovesToAnotherSecretWithoutRefusingAnyone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, Config{}, withAuth(apiKeyAuth))
		time.AfterFunc(handover/2, func() { f.setSecret("ann", "one") })
		f.admits(request("", "X-API-Key: one"), "ann")

		unused := f.key.Bare(rpc.CredentialState_CREDENTIAL_STATE_UNUSED, "")
		f.set.Set(unused)
		f.admits(request("", "X-API-Key: one"), "ann")
		f.setSecret("ann", "named again")
		time.Sleep(2 * handover)
		f.admits(request("", "X-API-Key: named again"), "ann")

		f.set.Set(unused)
		time.Sleep(2 * handover)
		f.denies(request("", "X-API-Key: named again"), api.ReasonAuthUnavailable, "")
	})
}

func sign(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func signed(t *testing.T, format v1alpha1.HMACFormat) *fixture {
	f := open(t, Config{}, withAuth(v1alpha1.RouteAuth{HMAC: &v1alpha1.HMACAuth{Format: format, SecretName: "hook"}}))
	f.setSecret("new", "Jefe", "old", "retiring")
	return f
}

func TestGitHubSignature(t *testing.T) {
	f := signed(t, v1alpha1.HMACGitHub)
	const header = "X-Hub-Signature-256: "
	// Test case 2 of RFC 4231.
	const body, signature = "what do ya want for nothing?", "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	f.admits(request(body, header+"sha256="+signature), "new")
	f.admits(request("", header+"sha256="+sign("retiring", "")), "old")
	f.denies(request(body+" ", header+"sha256="+signature), api.ReasonUnauthorized, "does not match")
	for _, malformed := range []string{"", "sha256=", signature, "sha1=" + signature, "sha256=" + signature[:62], "sha256=" + signature + "zz"} {
		r := request(body, header+malformed)
		r.Body = nil // It is not worth reading.
		f.denies(r, api.ReasonUnauthorized, "needs the header")
	}
}

func TestSlackSignatureHoldsOnlyInItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := signed(t, v1alpha1.HMACSlack)
		at := func(offset time.Duration) *Request {
			timestamp := fmt.Sprint(time.Now().Add(offset).Unix())
			return request("a=b", "X-Slack-Request-Timestamp: "+timestamp, "X-Slack-Signature: v0="+sign("Jefe", "v0:"+timestamp+":a=b"))
		}
		f.admits(at(-replayWindow), "new")
		f.admits(at(replayWindow), "new")
		f.denies(at(-replayWindow-time.Second), api.ReasonUnauthorized, "within 5m")
		f.denies(at(replayWindow+time.Second), api.ReasonUnauthorized, "within 5m")
		f.denies(request("a=b"), api.ReasonUnauthorized, "within 5m")

		restamped := at(-time.Hour)
		restamped.Header.Set(slackTimestamp, at(0).Header.Get(slackTimestamp))
		f.denies(restamped, api.ReasonUnauthorized, "does not match")
	})
}

func perMinute(requests int32, by v1alpha1.RateLimitScope) *v1alpha1.RateLimit {
	return &v1alpha1.RateLimit{Requests: requests, Per: &metav1.Duration{Duration: time.Minute}, By: by}
}

func TestRateLimitRefillsAndSurvivesOtherEdits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, Config{}, v1alpha1.RouteSpec{RateLimit: perMinute(2, "")})
		f.admits(from("192.0.2.1"), "")
		f.admits(from("192.0.2.2"), "")
		f.Guard = f.set.Open(t.Context(), f.route.DeepCopy(), f.Guard)
		wait := f.denies(from("192.0.2.3"), api.ReasonRateLimited, "2 requests in 1m").RetryAfter
		if wait != 30*time.Second {
			t.Errorf("told to wait %s, want 30s", wait)
		}
		time.Sleep(wait)
		f.admits(from("192.0.2.3"), "")
		f.denies(from("192.0.2.3"), api.ReasonRateLimited, "")

		f.route.Spec.RateLimit.Burst = 1
		f.Guard = f.set.Open(t.Context(), f.route, f.Guard)
		f.admits(from("192.0.2.3"), "")
		f.denies(from("192.0.2.3"), api.ReasonRateLimited, "")
	})
}

func TestRateLimitByAddressHasBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, Config{}, v1alpha1.RouteSpec{RateLimit: perMinute(1, v1alpha1.RateLimitByCaller)})
		f.admits(from("2001:db8:0:1::1"), "")
		f.admits(from("2001:db8:0:2::1"), "")
		var callers []string
		for address := netip.MustParseAddr("198.18.0.0"); len(callers) < 2*maxCallers; address = address.Next() {
			callers = append(callers, address.String())
			f.admits(from(address.String()), "")
			// A caller that keeps trying is not the one to be forgotten.
			f.denies(from("2001:db8:0:1::2"), api.ReasonRateLimited, "")
		}
		// Beside that one, exactly the last maxCallers-1 are remembered.
		f.denies(from(callers[maxCallers+1]), api.ReasonRateLimited, "")
		f.admits(from(callers[maxCallers]), "")
	})
}

func TestStrangersCannotUseUpALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, by := range []v1alpha1.RateLimitScope{v1alpha1.RateLimitByRoute, v1alpha1.RateLimitByCaller} {
			f := open(t, Config{}, v1alpha1.RouteSpec{Auth: &apiKeyAuth, RateLimit: perMinute(1, by)})
			f.setSecret("ann", "one", "bob", "two")
			f.denies(request("", "X-API-Key: guess"), api.ReasonUnauthorized, "")
			f.admits(request("", "X-API-Key: one"), "ann")
			f.denies(request("", "X-API-Key: one"), api.ReasonRateLimited, "")
			if by == v1alpha1.RateLimitByCaller {
				f.admits(request("", "X-API-Key: two"), "bob")
			}
		}
	})
}

func TestInternalRouteAdmitsOnlyItsNamespacesLivePods(t *testing.T) {
	pod := func(namespace, address string) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: address},
			Status:     corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: address}}},
		}
	}
	synctest.Test(t, func(t *testing.T) {
		finished, onNode := pod("team", "192.0.2.3"), pod("team", "192.0.2.4")
		finished.Status.Phase, onNode.Spec.HostNetwork = corev1.PodSucceeded, true
		cluster := fake.NewSimpleClientset(pod("team", "192.0.2.1"), pod("other", "192.0.2.2"), finished, onNode)
		f := open(t, Config{Cluster: cluster}, v1alpha1.RouteSpec{Internal: true})
		f.admits(from("192.0.2.1"), "team")
		for _, address := range []string{"192.0.2.2", "192.0.2.3", "192.0.2.4"} {
			r := from(address)
			r.Client = netip.MustParseAddr("192.0.2.1") // No proxy's word counts here.
			f.denies(r, api.ReasonForbidden, address)
		}

		time.AfterFunc(peerPatience/2, func() { _ = cluster.Tracker().Add(pod("team", "192.0.2.5")) })
		f.admits(from("192.0.2.5"), "team")

		second := f.set.Open(t.Context(), f.route, nil)
		for i, g := range []*Guard{f.Guard, second} {
			g.Close()
			if got := len(f.set.peers.tasks); got != 1-i {
				t.Errorf("got %d watches with %d routes left", got, 1-i)
			}
		}
	})
}
