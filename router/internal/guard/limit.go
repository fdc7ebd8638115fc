package guard

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/x/ratelimit"
)

// maxCallers is how many callers the routes of one namespace remember between them.
const maxCallers = 20_000 // +limit=rate-limit-clients

// callers has a bucket for each route and caller, by a hash of both, which bounds the size of a key.
type callers = ratelimit.Buckets[uint64]

// A rule is a RateLimit with its defaults filled in.
type rule struct {
	requests, burst int
	per             time.Duration
	byCaller        bool
}

// A limiter counts the requests to one route, in this router alone.
type limiter struct {
	rule
	// seed keeps the route's callers apart from those of other routes.
	seed maphash.Seed
	// buckets is the namespace's if the limit is by caller.
	buckets *callers
}

func newLimiter(spec *v1alpha1.RateLimit, shared *callers) *limiter {
	r := rule{requests: int(spec.Requests), burst: int(cmp.Or(spec.Burst, spec.Requests)), per: time.Second, byCaller: spec.By == v1alpha1.RateLimitByCaller}
	if spec.Per != nil {
		r.per = spec.Per.Duration
	}
	if !r.byCaller {
		shared = &callers{}
	}
	return &limiter{rule: r, seed: maphash.MakeSeed(), buckets: shared}
}

func (l *limiter) take(caller Caller, client netip.Addr) *Denial {
	bucket := l.buckets.GetOrCreate(l.keyOf(caller, client), ratelimit.Rule{
		Rate: rate.Limit(float64(l.requests) / l.per.Seconds()), Burst: l.burst, MaxKeys: maxCallers,
	})
	if bucket.Allow() {
		return nil
	}
	return &Denial{
		Reason:     api.ReasonRateLimited,
		Message:    fmt.Sprintf("the route's limit of %d requests in %s has been reached", l.requests, l.per),
		RetryAfter: max(time.Second, time.Duration((1-bucket.Tokens())*float64(l.per)/float64(l.requests))),
	}
}

func (l *limiter) keyOf(caller Caller, client netip.Addr) uint64 {
	switch {
	case !l.byCaller:
		return 0
	case caller.Name != "" && caller.Auth != authNamespace:
		return maphash.String(l.seed, caller.Name)
	case caller.Auth == "" && client.Is6():
		// On the internet, one host commonly has a whole /64.
		network, _ := client.Prefix(64)
		return maphash.Comparable(l.seed, network)
	default:
		return maphash.Comparable(l.seed, client)
	}
}
