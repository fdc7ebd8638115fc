package credentials

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/routeauth"
)

// A tenant knows which Secrets the Routes of one namespace name.
type tenant struct {
	byRoute map[string]*secret
	byKey   map[routeauth.Key]*secret
	// byAge orders them by their oldest Route, so that every leader follows the same ones.
	byAge []*secret
}

type secret struct {
	key routeauth.Key
	// routes has when each Route that names it was created, and since is the earliest.
	routes map[string]time.Time
	since  time.Time

	credential *rpc.Credential
	// stop ends the watch. It is nil for a Secret that is past the limit.
	stop context.CancelFunc
}

func newTenant() *tenant {
	return &tenant{byRoute: map[string]*secret{}, byKey: map[routeauth.Key]*secret{}}
}

func compareAge(a, b *secret) int {
	return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.key.Secret, b.key.Secret), cmp.Compare(a.key.Use, b.key.Use))
}

// add notes that a Route, which names no other Secret, names this one.
func (t *tenant) add(route string, created time.Time, key routeauth.Key) *secret {
	s := t.byKey[key]
	if s == nil {
		s = &secret{key: key, routes: map[string]time.Time{}, since: created}
		t.byKey[key] = s
	}
	t.byRoute[route], s.routes[route] = s, created
	if len(s.routes) == 1 || created.Before(s.since) {
		t.unlist(s)
		t.list(s, created)
	}
	return s
}

// remove returns the Secret that a Route named, if there is one.
func (t *tenant) remove(route string) *secret {
	s := t.byRoute[route]
	if s == nil {
		return nil
	}
	created := s.routes[route]
	delete(t.byRoute, route)
	delete(s.routes, route)
	switch {
	case len(s.routes) == 0:
		t.unlist(s)
		delete(t.byKey, s.key)
	case created.Equal(s.since):
		t.unlist(s)
		t.list(s, slices.MinFunc(slices.Collect(maps.Values(s.routes)), time.Time.Compare))
	}
	return s
}

func (t *tenant) list(s *secret, since time.Time) {
	s.since = since
	at, _ := slices.BinarySearchFunc(t.byAge, s, compareAge)
	t.byAge = slices.Insert(t.byAge, at, s)
}

func (t *tenant) unlist(s *secret) {
	if at, found := slices.BinarySearchFunc(t.byAge, s, compareAge); found {
		t.byAge = slices.Delete(t.byAge, at, at+1)
	}
}

// withinLimit reports whether a Secret that some Route names is among the oldest.
func (t *tenant) withinLimit(s *secret) bool {
	return len(t.byAge) <= maxPerNamespace || compareAge(s, t.byAge[maxPerNamespace]) < 0
}

// aroundLimit returns the Secrets that one Route's change can have moved across the limit, besides its own.
func (t *tenant) aroundLimit() []*secret {
	const reach = 2 // One may have left, and another come.
	return t.byAge[min(maxPerNamespace-reach, len(t.byAge)):min(maxPerNamespace+reach, len(t.byAge))]
}
