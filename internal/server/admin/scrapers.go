package admin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/x/connlimit"
)

const (
	// An allowed token is reviewed again after reviewInterval. While the API server does
	// not answer, which is when metrics matter most, it stays good for outageGrace.
	reviewInterval = time.Minute
	outageGrace    = time.Hour
	reviewTimeout  = 4 * time.Second
	maxKnownTokens = 256

	// These bound what unknown tokens cost the API server, and how many wait for it.
	reviewsPerSecond = 2 // +limit=metrics-token-reviews-per-second
	reviewBurst      = 10
	maxWaiting       = 256
)

var (
	errUnauthenticated = errors.New("metrics need a bearer token that the cluster accepts")
	errForbidden       = errors.New("this user may not get /metrics; bind it to the ClusterRole simmer-metrics-reader")
	errBusy            = errors.New("other tokens are waiting for their review; try again")
	errUnavailable     = errors.New("the API server did not review the token; try again")
)

// A digest stands for a token, so that none is kept.
type digest [sha256.Size]byte

// scrapers decides who may read metrics, by a TokenReview and a SubjectAccessReview.
//
// controller-runtime's filter asks the same questions, but asks for every new token, so
// that anyone could flood the API server through it. Here unknown tokens take turns, one
// for each host, and a token that has been allowed never waits behind them.
type scrapers struct {
	ctx     context.Context // outlives each request, so that a review serves the scraper's next try
	client  kubernetes.Interface
	clock   clock.PassiveClock
	turns   *rate.Limiter
	allowed *lru.Cache // when each digest was last allowed

	mu      sync.Mutex
	reviews map[digest]*review
	waiting map[string]bool // the hosts that have an unknown token under review
}

type review struct {
	done chan struct{}
	err  error
}

func newScrapers(ctx context.Context, client kubernetes.Interface) *scrapers {
	return &scrapers{
		ctx: ctx, client: client, clock: clock.RealClock{},
		turns: rate.NewLimiter(reviewsPerSecond, reviewBurst), allowed: lru.New(maxKnownTokens),
		reviews: map[digest]*review{}, waiting: map[string]bool{},
	}
}

// only passes on the requests of those who may get /metrics.
func (s *scrapers) only(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := s.check(r)
		switch {
		case err == nil:
			next.ServeHTTP(w, r)
		case errors.Is(err, errUnauthenticated):
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case errors.Is(err, errForbidden):
			http.Error(w, err.Error(), http.StatusForbidden)
		case errors.Is(err, errBusy):
			w.Header().Set("Retry-After", "1")
			http.Error(w, err.Error(), http.StatusTooManyRequests)
		default:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
}

func (s *scrapers) check(r *http.Request) error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return errUnauthenticated
	}
	id := digest(sha256.Sum256([]byte(token)))
	if s.allowedWithin(id, reviewInterval) {
		return nil
	}
	pending, err := s.startReview(id, token, connlimit.Host(r.RemoteAddr))
	if err != nil {
		return err
	}
	select {
	case <-pending.done:
	case <-r.Context().Done():
		return errUnavailable
	}
	if errors.Is(pending.err, errUnavailable) && s.allowedWithin(id, outageGrace) {
		return nil
	}
	return pending.err
}

func (s *scrapers) allowedWithin(id digest, age time.Duration) bool {
	at, ok := s.allowed.Get(id)
	return ok && s.clock.Since(at.(time.Time)) < age
}

// startReview returns the token's review, which may have been under way already.
func (s *scrapers) startReview(id digest, token, host string) (*review, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pending := s.reviews[id]; pending != nil {
		return pending, nil
	}
	_, known := s.allowed.Get(id)
	if !known {
		if s.waiting[host] || len(s.waiting) >= maxWaiting {
			return nil, errBusy
		}
		s.waiting[host] = true
	}
	pending := &review{done: make(chan struct{})}
	s.reviews[id] = pending
	go func() {
		defer close(pending.done)
		pending.err = s.review(id, token, known)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.reviews, id)
		if !known {
			delete(s.waiting, host)
		}
	}()
	return pending, nil
}

// review waits for the token's turn, and remembers the verdict.
func (s *scrapers) review(id digest, token string, known bool) error {
	if !known {
		if err := s.turns.Wait(s.ctx); err != nil {
			return errUnavailable
		}
	}
	err := s.authorize(token)
	switch {
	case err == nil:
		s.allowed.Add(id, s.clock.Now())
	case errors.Is(err, errUnauthenticated), errors.Is(err, errForbidden):
		s.allowed.Remove(id)
	default:
		log.FromContext(s.ctx).Error(err, "Could not review a scraper")
		return errUnavailable
	}
	return err
}

func (s *scrapers) authorize(token string) error {
	ctx, cancel := context.WithTimeout(s.ctx, reviewTimeout)
	defer cancel()
	identity, err := s.client.AuthenticationV1().TokenReviews().Create(ctx,
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("create a TokenReview: %w", err)
	}
	if !identity.Status.Authenticated {
		return errUnauthenticated
	}
	user := identity.Status.User
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/metrics"},
	}}
	for key, values := range user.Extra {
		question.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	access, err := s.client.AuthorizationV1().SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("create a SubjectAccessReview: %w", err)
	}
	if !access.Status.Allowed {
		return errForbidden
	}
	return nil
}
