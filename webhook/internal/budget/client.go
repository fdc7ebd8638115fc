// Package budget shares the webhook's calls to the API server among namespaces.
package budget

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/fairshare"
)

const (
	// maxResponseBytes bounds a page of a list, which takes up to twenty times as much once decoded.
	maxResponseBytes = 1 << 20 // +limit=admission-list-bytes

	// How many calls run at once, in all and for one namespace.
	lists, listsEach = 2, 1
	reviews          = 64
	reviewsEach      = 16 // +limit=admission-namespace-access-reviews
)

// NewClient returns a client whose lists and creations count against the namespace
// of the admission request in their context.
func NewClient(cluster *rest.Config, options client.Options) (client.Client, error) {
	cluster = rest.CopyConfig(cluster)
	discovery, err := client.New(cluster, options)
	if err != nil {
		return nil, err
	}
	options.Mapper = discovery.RESTMapper() // Its documents may be larger than a page.
	cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return boundedTransport{next} })
	inner, err := client.New(cluster, options)
	if err != nil {
		return nil, err
	}
	return boundedClient{inner, fairshare.NewSemaphore(lists, listsEach), fairshare.NewSemaphore(reviews, reviewsEach)}, nil
}

type boundedClient struct {
	client.Client
	lists, reviews *fairshare.Semaphore
}

func (c boundedClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := inTurn(ctx, c.lists, func() error { return c.Client.List(ctx, list, options...) })
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fmt.Errorf("%s: a page of them is larger than %d MiB", api.ReasonOverBudget, maxResponseBytes>>20)
	}
	return err
}

func (c boundedClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	return inTurn(ctx, c.reviews, func() error { return c.Client.Create(ctx, object, options...) })
}

func inTurn(ctx context.Context, turns *fairshare.Semaphore, call func() error) error {
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return err
	}
	release, ok := turns.Acquire(ctx, request.Namespace, 1)
	if !ok {
		return fmt.Errorf("%s: too many calls to the API server are waiting", api.ReasonOverBudget)
	}
	defer release()
	return call()
}

type boundedTransport struct{ next http.RoundTripper }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	return response, nil
}
