package guard

import (
	"context"
	"net"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/routeauth"
	"simmer.dev/simmer/internal/x/wakeup"
)

// Config is what guards need of the world.
type Config struct {
	// Dial reaches a JWT issuer, if the namespace may.
	Dial func(ctx context.Context, namespace, address string) (net.Conn, error)
	// Cluster is asked only for pods, in the namespaces that have internal routes.
	Cluster kubernetes.Interface
}

// A Set makes guards, and holds what they share. It is safe for concurrent use.
type Set struct {
	config  Config
	changed wakeup.Signal

	secrets sync.Map // routeauth.Key to *secret
	issuers refCounted[keySource, *issuer]
	peers   refCounted[string, *peers]
	callers refCounted[string, *callers]
}

// NewSet returns a set with no credentials.
func NewSet(config Config) *Set {
	return &Set{config: config, changed: wakeup.New()}
}

// Changed receives when the Problem of some guard may have changed.
func (s *Set) Changed() <-chan struct{} { return s.changed }

// Needed reports whether a Route with this spec has a guard.
func Needed(spec *v1alpha1.RouteSpec) bool {
	return spec.Auth != nil || spec.CORS != nil || spec.RateLimit != nil || spec.Internal
}

// Open returns the guard of a valid Route, or nil if it needs none. The guard
// works until it is closed or ctx ends. It takes over the counts of before, the
// Route's last guard or nil, unless the rate limit has changed.
func (s *Set) Open(ctx context.Context, route *v1alpha1.Route, before *Guard) *Guard {
	spec := &route.Spec
	if !Needed(spec) {
		return nil
	}
	g := &Guard{}
	if spec.CORS != nil {
		g.cors = newCORS(spec)
	}
	if spec.RateLimit != nil {
		var buckets *callers
		buckets, g.releaseLimit = s.callers.acquire(ctx, route.Namespace, func(context.Context) *callers { return &callers{} })
		g.limit = newLimiter(spec.RateLimit, buckets)
		if before != nil && before.limit != nil && before.limit.rule == g.limit.rule {
			g.limit = before.limit
		}
	}

	key, _ := routeauth.KeyOf(route)
	secret := secretRef{s, key}
	switch auth := spec.Auth; {
	case auth == nil && spec.Internal:
		g.auth, g.releaseAuth = s.peers.acquire(ctx, route.Namespace, func(ctx context.Context) *peers {
			return watchPeers(ctx, s.config.Cluster, route.Namespace)
		})
	case auth == nil:
	case auth.APIKey != nil:
		g.auth = apiKeyAuthenticator{secret, auth.APIKey.Header}
	case auth.HMAC != nil:
		g.auth = hmacAuthenticator{secret, auth.HMAC.Format}
	default:
		from := keySource{namespace: route.Namespace, issuer: auth.JWT.Issuer, jwksURL: auth.JWT.JWKSURL, secret: secret}
		check := jwtAuthenticator{audience: auth.JWT.Audience}
		check.issuer, g.releaseAuth = s.issuers.acquire(ctx, from, func(ctx context.Context) *issuer { return startIssuer(ctx, s, from) })
		g.auth = check
	}
	return g
}

// Set takes what poolctl says of a credential.
func (s *Set) Set(credential *rpc.Credential) {
	key := routeauth.KeyIn(credential)
	before := secretRef{s, key}.get()
	switch credential.GetState() {
	case rpc.CredentialState_CREDENTIAL_STATE_UNUSED:
		time.AfterFunc(secretSyncTimeout, func() {
			// If a Route has named it again, it has been read afresh.
			if s.secrets.CompareAndDelete(key, before) {
				s.notify(key)
			}
		})
		return
	case rpc.CredentialState_CREDENTIAL_STATE_PENDING:
		if !before.pending {
			return
		}
		fallthrough
	default:
		s.secrets.Store(key, parseSecret(credential))
	}
	s.notify(key)
}

func (s *Set) notify(key routeauth.Key) {
	s.issuers.each(func(i *issuer) {
		if i.secret.key == key {
			i.changed.Send()
		}
	})
	s.changed.Send()
}

// Retain forgets all credentials but these.
func (s *Set) Retain(keys map[routeauth.Key]bool) {
	for key := range s.secrets.Range {
		if key := key.(routeauth.Key); !keys[key] {
			s.secrets.Delete(key)
			s.notify(key)
		}
	}
}
