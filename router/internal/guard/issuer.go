package guard

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/backoff"
	"simmer.dev/simmer/internal/x/wakeup"
)

const (
	refreshPeriod = 5 * time.Minute
	// refreshGap keeps callers with bad tokens from making the router flood an issuer.
	refreshGap = 10 * time.Second
	// keyLifetime is how long keys serve while their issuer cannot be reached.
	keyLifetime = time.Hour

	firstRetry, lastRetry = time.Second, 30 * time.Second
)

// A keySource says where an issuer's keys are. Routes with the same one share them.
type keySource struct {
	namespace, issuer, jwksURL string
	secret                     secretRef
}

// An issuer has the keys of a source, and fetches them unless its Secret has them.
type issuer struct {
	keySource
	set *Set
	// A fetch starts early if a caller has asked, or the Secret has changed.
	refreshRequested, changed wakeup.Signal
	// stopped is closed when no more fetches will be made.
	stopped <-chan struct{}

	mu      sync.Mutex
	keys    []jose.JSONWebKey
	expires time.Time
	// failure is why there are no keys.
	failure *Problem
	// tried is when the last fetch ended, and done is closed when the next does.
	tried time.Time
	done  chan struct{}
}

func startIssuer(ctx context.Context, set *Set, from keySource) *issuer {
	i := &issuer{
		keySource: from, set: set, stopped: ctx.Done(),
		refreshRequested: wakeup.New(), changed: wakeup.New(), done: make(chan struct{}),
		failure: &Problem{api.ReasonUpdating, "the routers are fetching the issuer's keys"},
	}
	go i.run(ctx)
	return i
}

// current returns the keys, or why there are none.
func (i *issuer) current() ([]jose.JSONWebKey, *Problem) {
	if secret := i.secret.get(); !secret.needsFetch() {
		return secret.keys, secret.problem
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.keys == nil {
		return nil, i.failure
	}
	return i.keys, nil
}

func (s *secret) needsFetch() bool { return s.problem == nil && s.keys == nil }

// refresh waits for a fetch, unless one has just ended. It reports whether the
// keys may have changed since a caller read them, as another's fetch can do too.
func (i *issuer) refresh(ctx context.Context, read time.Time) bool {
	i.mu.Lock()
	done, tried := i.done, i.tried
	due := time.Since(tried) >= refreshGap && i.secret.get().needsFetch()
	if due {
		i.refreshRequested.Send()
	}
	i.mu.Unlock()
	if !due {
		return !tried.Before(read)
	}
	select {
	case <-done:
		return true
	case <-i.stopped:
	case <-ctx.Done():
	}
	return false
}

func (i *issuer) run(ctx context.Context) {
	retry := backoff.Exponential{Initial: firstRetry, Max: lastRetry}
	for failures := 0; ; {
		pause := refreshPeriod
		if i.update(ctx) {
			failures = 0
		} else {
			failures++
			pause = retry.Delay(failures)
		}
		select {
		case <-ctx.Done():
			return
		case <-i.refreshRequested:
		case <-i.changed:
		case <-time.After(pause):
		}
	}
}

// update fetches the keys if that is needed, and reports whether all is well.
func (i *issuer) update(ctx context.Context) bool {
	secret := i.secret.get()
	var keys []jose.JSONWebKey
	var err error
	if secret.needsFetch() {
		keys, err = i.fetch(ctx, secret.roots)
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	close(i.done)
	i.done = make(chan struct{})
	if !secret.needsFetch() || ctx.Err() != nil {
		return true
	}
	// This fetch has served the callers that asked for one while it ran.
	select {
	case <-i.refreshRequested:
	default:
	}
	i.tried = time.Now()
	hadKeys, before := i.keys != nil, *i.failure
	if err == nil {
		i.keys, i.expires = keys, i.tried.Add(keyLifetime)
	} else {
		i.failure = &Problem{api.ReasonIssuerUnavailable, err.Error()}
		if i.tried.After(i.expires) {
			i.keys = nil
		}
	}
	if *i.failure != before {
		log.FromContext(ctx).Info("An issuer's keys were not fetched", "namespace", i.namespace, "problem", err.Error(), "cause", errors.Unwrap(err))
	}
	if *i.failure != before || hadKeys != (i.keys != nil) {
		i.set.changed.Send()
	}
	return err == nil
}
