package watch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/triggerspec"
	"simmer.dev/simmer/triggers/internal/feed"
)

// tokenSeconds is the shortest life that the API server gives a token.
const tokenSeconds = 600

// objects are those of one kind, in one namespace or in all.
type objects interface {
	List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// NewDriver returns the driver of watches. It reads no watched object with the component's own config or clientset.
func NewDriver(config *rest.Config, clientset kubernetes.Interface) feed.Driver {
	c := cluster{config, clientset, newBudgets()}
	return feed.Driver{
		NewSource:   func() feed.Source { return feed.SourceFunc(c.run) },
		ClearStatus: func(s *v1alpha1.TriggerStatus) { s.Watch = nil },
	}
}

type cluster struct {
	config    *rest.Config
	clientset kubernetes.Interface
	budgets   sharedBudgets
}

func (c cluster) run(ctx context.Context, trigger *v1alpha1.Trigger, sink feed.Sink) {
	follow(ctx, trigger, sink, c.budgets, func(ctx context.Context) (objects, error) { return c.open(ctx, trigger) })
}

// open returns a trigger's objects as its ServiceAccount sees them, for ten minutes.
func (c cluster) open(ctx context.Context, trigger *v1alpha1.Trigger) (objects, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	spec := trigger.Spec.Watch
	resource, namespaced, err := c.resolve(ctx, spec)
	if err != nil {
		return nil, err
	}
	account := triggerspec.ServiceAccount(spec)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenSeconds))}}
	token, err := c.clientset.CoreV1().ServiceAccounts(trigger.Namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, feed.Problemf(api.ReasonServiceAccountNotFound, "the ServiceAccount %q does not exist in this namespace", account)
	case apierrors.IsForbidden(err):
		return nil, feed.Problemf(api.ReasonWatchForbidden, "cannot act as the ServiceAccount %q: %w", account, err)
	case err != nil:
		return nil, fmt.Errorf("get a token for the ServiceAccount %q: %w", account, err)
	}

	config := rest.AnonymousClientConfig(c.config)
	config.BearerToken = token.Status.Token
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return pageLimiter{next} })
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connect as the ServiceAccount %q: %w", account, err)
	}
	if !namespaced || spec.AllNamespaces {
		return client.Resource(resource), nil
	}
	return client.Resource(resource).Namespace(cmp.Or(spec.Namespace, trigger.Namespace)), nil
}

// resolve asks the API server each time, since custom kinds come and go.
func (c cluster) resolve(ctx context.Context, spec *v1alpha1.WatchTrigger) (_ schema.GroupVersionResource, namespaced bool, _ error) {
	var none schema.GroupVersionResource
	version := schema.FromAPIVersionAndKind(spec.APIVersion, spec.Kind).GroupVersion()
	root := "/apis"
	if version.Group == "" {
		root = "/api"
	}
	var served metav1.APIResourceList
	err := c.clientset.Discovery().RESTClient().Get().AbsPath(root, version.String()).Do(ctx).Into(&served)
	if err != nil && !apierrors.IsNotFound(err) {
		return none, false, fmt.Errorf("look up the kinds of %s: %w", spec.APIVersion, err)
	}
	for _, resource := range served.APIResources {
		switch {
		case !strings.EqualFold(resource.Kind, spec.Kind) || strings.Contains(resource.Name, "/"):
		case !slices.Contains(resource.Verbs, "watch"):
			return none, false, feed.Problemf(api.ReasonWatchFailed, "the kind %s cannot be watched", resource.Kind)
		case !resource.Namespaced && spec.Namespace != "":
			return none, false, feed.Problemf(api.ReasonWatchFailed, "a %s is in no namespace; remove spec.watch.namespace", resource.Kind)
		default:
			return version.WithResource(resource.Name), resource.Namespaced, nil
		}
	}
	return none, false, feed.Problemf(api.ReasonKindNotFound, "the cluster has no kind %s in %s", spec.Kind, spec.APIVersion)
}
