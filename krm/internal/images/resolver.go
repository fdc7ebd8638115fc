package images

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// trustTagFor is how long a tag is taken to mean what it last did.
	trustTagFor = 30 * time.Second
	// lookupTimeout bounds a question to a registry. A call that has an earlier
	// answer to fall back on waits only for refreshWait.
	lookupTimeout   = 30 * time.Second
	refreshWait     = 2 * time.Second
	rememberedNames = 4096 // +limit=cached-image-names
)

// An Access gives the means of reaching a repository.
type Access func(context.Context, name.Repository) ([]authn.Authenticator, http.RoundTripper, error)

// A Resolver asks registries about images, and remembers their answers. It is
// safe for concurrent use.
type Resolver struct {
	access  Access
	now     func() time.Time
	lookups singleflight.Group
	limiter *lookupLimiter

	mu    sync.Mutex // makes Seed's check and addition one step
	known *lru.Cache // of answers, by full name
}

type answer struct {
	image Image
	at    time.Time
}

// NewResolver returns a Resolver that knows no image.
func NewResolver(access Access, now func() time.Time) *Resolver {
	return &Resolver{access: access, now: now, limiter: newLookupLimiter(), known: lru.New(rememberedNames)}
}

// Seed takes what an earlier runner resolved, for use if the registry is down.
func (r *Resolver) Seed(image Image) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.known.Get(image.Name); !ok {
		r.known.Add(image.Name, answer{image: image})
	}
}

// Resolve returns what ref means. While the registry cannot say, that is what it
// last meant, so that an outage stops no function that has run.
func (r *Resolver) Resolve(ctx context.Context, ref name.Reference) (Image, error) {
	key := fullName(ref)
	value, _ := r.known.Get(key)
	last, known := value.(answer)
	if known && r.now().Sub(last.at) < trustTagFor {
		return last.image, nil
	}
	// Other calls share the lookup, so it outlives this one.
	done := r.lookups.DoChan(key, func() (any, error) { return r.refresh(context.WithoutCancel(ctx), ref, last.image) })
	if last.image.Pinned == key {
		return last.image, nil // A digest cannot move. The lookup keeps the pods' logins current.
	}
	var timeout <-chan time.Time
	if known {
		timeout = time.After(refreshWait)
	}
	select {
	case result := <-done:
		return result.Val.(Image), result.Err
	case <-timeout:
		return last.image, nil
	case <-ctx.Done():
		return Image{}, ctx.Err()
	}
}

func (r *Resolver) refresh(ctx context.Context, ref name.Reference, last Image) (Image, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	key := fullName(ref)
	if last.Pinned != "" {
		r.remember(last) // One caller's wait for a slow registry is enough.
	}
	image, err := r.limiter.run(ctx, ref.Context().RegistryStr(), func() (Image, error) { return describe(ctx, ref, r.access) })
	if err == nil {
		r.remember(image)
		return image, nil
	}
	refusal, refused := errors.AsType[*transport.Error](err)
	excess, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case refused && refusal.StatusCode == http.StatusNotFound:
		err = fmt.Errorf("the registry has no image %s; push it, or correct its name", key)
	case refused && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		err = fmt.Errorf("the registry refused to give out %s; check its name, and the runner's pull secrets", key)
	case errors.Is(err, errNoCommand):
		err = fmt.Errorf("the image %s %w", key, err)
	case last.Pinned != "":
		log.FromContext(ctx).Error(err, "The registry cannot be read, so the image keeps its digest", "image", key)
		return last, nil
	case tooLarge:
		err = fmt.Errorf("the registry of %s sent more than %d bytes, which is the limit", key, excess.Limit)
	case refused:
		// The caller chose the host, and is not to read its pages through the runner.
		err = fmt.Errorf("the registry of %s answered %d %s", key, refusal.StatusCode, http.StatusText(refusal.StatusCode))
	default:
		err = fmt.Errorf("read %s from its registry: %w", key, err)
	}
	r.known.Remove(key)
	return Image{}, err
}

func (r *Resolver) remember(image Image) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known.Add(image.Name, answer{image, r.now()})
}
