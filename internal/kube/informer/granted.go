package informer

import (
	"context"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const reviewTimeout = 10 * time.Second

// Granted returns those of the namespaces in which this process may list a
// resource. A cache waits for every one of its namespaces, so without this, one
// that has been deleted with its Roles would keep Simmer from starting for all.
func Granted(ctx context.Context, reviews authorization.SelfSubjectAccessReviewInterface, resource schema.GroupResource, namespaces []string) ([]string, error) {
	var granted []string
	for _, namespace := range namespaces {
		ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
		review, err := reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "list", Group: resource.Group, Resource: resource.Resource},
		}}, metav1.CreateOptions{})
		cancel()
		switch {
		case err != nil:
			return nil, fmt.Errorf("check the right to list %s in namespace %s: %w", resource, namespace, err)
		case review.Status.Allowed:
			granted = append(granted, namespace)
		default:
			log.FromContext(ctx).Error(nil, "Not serving a namespace that lacks Simmer's Roles; apply the chart again, then restart this pod", "namespace", namespace)
		}
	}
	// No namespaces would mean all of them.
	if len(granted) == 0 && len(namespaces) > 0 {
		return nil, fmt.Errorf("no right to list %s in any of the namespaces %q; create them, and apply the chart again", resource, namespaces)
	}
	return granted, nil
}
