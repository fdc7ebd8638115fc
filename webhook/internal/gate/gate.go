// Package gate is in front of the hooks. It lets through only what an API server
// has sent, and only as much of that as fits in the webhook's memory.
//
// By default an API server shows a webhook no credential, so the webhook keeps a key in
// the path of its own configuration. An API server tells its client the URL of a webhook
// that fails closed, so the key cannot be in the hooks' paths. It is in that of a first
// webhook, which fails open and only puts a ticket on the object. The hooks, which
// fail closed, answer only a request that has one.
package gate

import (
	"context"
	"crypto/subtle"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/certs"
	"simmer.dev/simmer/internal/x/connlimit"
)

const (
	// answerTimeout is inside the API server's ten seconds, so that its client learns the cause.
	answerTimeout = 9 * time.Second

	maxKnownHosts     = 1024
	knownHostLifetime = 10 * time.Minute
)

// Config configures a gate.
type Config struct {
	// Hooks are the handlers, by path.
	Hooks map[string]admission.Handler
	// Key returns what follows certs.TicketPath in API servers' calls, or "" if that is not known.
	Key func() string
	// TicketsOptional reports whether a replica runs that issues none.
	TicketsOptional func() bool
}

type gate struct {
	Config
	// apiServers holds the hosts that have shown the key, or a ticket that no client can have seen.
	// An address can be shared, so it earns only a place in the API servers' queue for large bodies.
	apiServers *cache.LRUExpireCache
	bodies     bodies
	work       work
}

type hostKey struct{}

// New returns the handler of the webhook's port.
func New(config Config) (http.Handler, error) {
	g := &gate{Config: config, apiServers: cache.NewLRUExpireCache(maxKnownHosts), bodies: newBodies(), work: newWork()}
	mux := http.NewServeMux()
	for path, hook := range config.Hooks {
		handler, err := g.serve(path, g.requireTicket(g.work.bound(hook)))
		if err != nil {
			return nil, err
		}
		mux.Handle("POST "+path, handler)
	}
	issuer, err := g.serve(certs.TicketPath, admission.HandlerFunc(g.issueTicket))
	if err != nil {
		return nil, err
	}
	mux.Handle("POST "+certs.TicketPath+"{key}", g.requireKey(issuer))
	return mux, nil
}

// serve adapts a hook to HTTP. Its metrics have the label name.
func (g *gate) serve(name string, hook admission.Handler) (http.Handler, error) {
	next, err := admission.StandaloneWebhook(&admission.Webhook{Handler: hook}, admission.StandaloneOptions{MetricsPath: name})
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := connlimit.Host(r.RemoteAddr)
		_, known := g.apiServers.Get(host)
		ctx, cancel := context.WithTimeout(context.WithValue(r.Context(), hostKey{}, host), answerTimeout)
		defer cancel()
		g.bodies.serve(w, r.WithContext(ctx), known, next)
	}), nil
}

func (g *gate) requireKey(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A path's value is never empty, and so never equals a key that is not known.
		if subtle.ConstantTimeCompare([]byte(r.PathValue("key")), []byte(g.Key())) != 1 {
			http.NotFound(w, r)
			return
		}
		g.apiServers.Add(connlimit.Host(r.RemoteAddr), nil, knownHostLifetime)
		next.ServeHTTP(w, r)
	})
}

func (g *gate) issueTicket(_ context.Context, request admission.Request) admission.Response {
	return admission.Patched("", ticketPatch(g.Key(), request, time.Now()))
}

func (g *gate) requireTicket(next admission.Handler) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		switch valid := hasTicket(g.Key(), request, time.Now()); {
		// A client gets its ticket back from a dry run, and from an update that ends a deletion.
		case valid && request.Operation == admissionv1.Create && !ptr.Deref(request.DryRun, false):
			g.apiServers.Add(ctx.Value(hostKey{}), nil, knownHostLifetime)
		case !valid && !g.TicketsOptional():
			return tryAgain(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable,
				"the request has no ticket, which the API server gets from Simmer's webhook just before; try again, or run 'simmer check'")
		}
		return next.Handle(admission.NewContextWithRequest(ctx, request), request)
	}
}

// tryAgain is a refusal that the API server passes on with Retry-After, so that clients repeat the write by themselves.
func tryAgain(code int32, reason metav1.StatusReason, message string) admission.Response {
	response := admission.Denied("")
	response.Result = &metav1.Status{Code: code, Reason: reason, Message: message, Details: &metav1.StatusDetails{RetryAfterSeconds: 1}}
	return response
}
