package guard

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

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

func TestRoutesOfANamespaceShareOneTableOfCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, Config{}, v1alpha1.RouteSpec{RateLimit: perMinute(1, v1alpha1.RateLimitByCaller)})
		beside := func(namespace string, by v1alpha1.RateLimitScope) *fixture {
			route := &v1alpha1.Route{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: v1alpha1.RouteSpec{RateLimit: perMinute(1, by)}}
			other := &fixture{t: t, Guard: f.set.Open(t.Context(), route, nil)}
			other.admits(from("192.0.2.1"), "")
			return other
		}
		f.admits(from("192.0.2.1"), "")
		sibling, whole, neighbour := beside("team", v1alpha1.RateLimitByCaller), beside("team", ""), beside("other", v1alpha1.RateLimitByCaller)
		address := netip.MustParseAddr("198.18.0.0")
		for range maxCallers {
			address = address.Next()
			f.admits(from(address.String()), "")
		}
		sibling.admits(from("192.0.2.1"), "")
		whole.denies(from("192.0.2.1"), api.ReasonRateLimited, "")
		neighbour.denies(from("192.0.2.1"), api.ReasonRateLimited, "")
	})
}
