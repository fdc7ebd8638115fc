// Package credentials sends routers what they need of the Secrets that Routes name.
package credentials

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/routeauth"
	"simmer.dev/simmer/internal/x/wakeup"
)

// maxPerNamespace bounds one tenant's watches here, and its memory in routers.
const maxPerNamespace = 100 // +limit=namespace-route-secrets

// A Server follows Secrets for routers, and refuses them until its process leads.
type Server struct {
	rpc.UnimplementedCredentialsServer

	cluster   kubernetes.Interface
	informers cache.Informers

	mu      sync.Mutex // guards the fields below, and all that they hold
	leading bool
	tenants map[string]*tenant
	routers map[*router]bool
}

// A router is sent only the latest of each credential, however slowly it reads.
type router struct {
	pending map[routeauth.Key]*rpc.Credential
	wake    wakeup.Signal
}

// NewServer returns a server for the Routes in informers.
func NewServer(cluster kubernetes.Interface, informers cache.Informers) *Server {
	return &Server{
		cluster: cluster, informers: informers,
		tenants: map[string]*tenant{}, routers: map[*router]bool{},
	}
}

// Lead returns once the server knows which Secrets Routes name, and follows them
// until ctx ends.
func (s *Server) Lead(ctx context.Context) error {
	err := informer.Follow(ctx, s.informers, &v1alpha1.Route{},
		func(route *v1alpha1.Route) { s.setRoute(ctx, route, true) },
		func(route *v1alpha1.Route) { s.setRoute(ctx, route, false) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leading = err == nil
	return err
}

func (s *Server) setRoute(ctx context.Context, route *v1alpha1.Route, exists bool) {
	key, needed := routeauth.KeyOf(route)
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tenants[route.Namespace]
	if t == nil {
		t = newTenant()
	}
	needed = needed && exists
	if before := t.byRoute[route.Name]; before == nil && !needed || before != nil && needed && before.key == key {
		return
	}
	changed := []*secret{t.remove(route.Name)}
	if needed {
		changed = append(changed, t.add(route.Name, route.CreationTimestamp.Time, key))
	}
	for _, secret := range append(changed, t.aroundLimit()...) {
		if secret != nil {
			s.syncWatch(ctx, t, secret)
		}
	}
	s.tenants[route.Namespace] = t
	if len(t.byKey) == 0 {
		delete(s.tenants, route.Namespace)
	}
}

// syncWatch starts or stops the watch of a Secret.
func (s *Server) syncWatch(ctx context.Context, t *tenant, secret *secret) {
	switch {
	case len(secret.routes) == 0:
		s.unwatch(secret, rpc.CredentialState_CREDENTIAL_STATE_UNUSED, "")
	case !t.withinLimit(secret):
		s.unwatch(secret, rpc.CredentialState_CREDENTIAL_STATE_REFUSED,
			fmt.Sprintf("older Routes of this namespace already name the limit of %d Secrets", maxPerNamespace))
	case secret.stop == nil:
		s.watch(ctx, secret)
	}
}

func (s *Server) unwatch(secret *secret, state rpc.CredentialState, problem string) {
	if secret.stop != nil {
		secret.stop()
		secret.stop = nil
	}
	s.publish(secret, secret.key.Bare(state, problem))
}

func (s *Server) watch(ctx context.Context, secret *secret) {
	key := secret.key
	ctx, secret.stop = context.WithCancel(ctx)
	s.publish(secret, key.Bare(rpc.CredentialState_CREDENTIAL_STATE_PENDING, ""))
	go informer.WatchObject(ctx, s.cluster.CoreV1().Secrets(key.Namespace), key.Secret, func(stored *corev1.Secret, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case ctx.Err() != nil: // Checked under the lock, or this could follow "unused".
		case err != nil:
			// What was read before stays good while the API server is away.
			if secret.credential.GetState() == rpc.CredentialState_CREDENTIAL_STATE_PENDING {
				s.publish(secret, key.Bare(rpc.CredentialState_CREDENTIAL_STATE_PENDING, err.Error()))
			}
		case stored == nil:
			s.publish(secret, key.Bare(rpc.CredentialState_CREDENTIAL_STATE_MISSING, ""))
		default:
			s.publish(secret, key.Extract(stored.Data))
		}
	})
}

func (s *Server) publish(secret *secret, credential *rpc.Credential) {
	if proto.Equal(secret.credential, credential) {
		return
	}
	secret.credential = credential
	for r := range s.routers {
		r.pending[routeauth.KeyIn(credential)] = credential
		r.wake.Send()
	}
}

// Follow implements rpc.CredentialsServer.
func (s *Server) Follow(_ *rpc.FollowCredentials, stream rpc.Credentials_FollowServer) error {
	r := s.subscribe()
	if r == nil {
		return status.Error(codes.Unavailable, "this poolctl is not the leader")
	}
	defer s.unsubscribe(r)
	for first := true; ; first = false {
		for _, credential := range s.takePending(r) {
			if err := stream.Send(&rpc.CredentialUpdate{Credential: credential}); err != nil {
				return err
			}
		}
		if first {
			if err := stream.Send(&rpc.CredentialUpdate{Complete: true}); err != nil {
				return err
			}
		}
		select {
		case <-r.wake:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}

// subscribe returns a router for which every credential is pending, or nil in a standby.
func (s *Server) subscribe() *router {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.leading {
		return nil
	}
	r := &router{pending: map[routeauth.Key]*rpc.Credential{}, wake: wakeup.New()}
	for _, t := range s.tenants {
		for key, secret := range t.byKey {
			r.pending[key] = secret.credential
		}
	}
	s.routers[r] = true
	return r
}

func (s *Server) unsubscribe(r *router) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.routers, r)
}

func (s *Server) takePending(r *router) []*rpc.Credential {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(r.pending)
	return slices.Collect(maps.Values(r.pending))
}
