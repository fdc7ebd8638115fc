package hooks

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const parallelReviews = 16

// A right is one to do something to a core resource in the request's namespace.
type right struct{ verb, resource, subresource, name string }

// A need is what a field asks of whoever writes its object. Simmer acts on the
// field with rights of its own, which must not add to the author's.
type need struct {
	field *field.Path
	anyOf []right
	// refusal follows "user NAME may not".
	refusal string
}

// needSecret is the need of a field that names a Secret in an object of a kind.
func needSecret(at *field.Path, secret, kind string) need {
	return need{
		field:   at,
		anyOf:   []right{{verb: "get", resource: "secrets", name: secret}},
		refusal: fmt.Sprintf("get Secret %q, which a change to the %s could reveal; ask for that right, or remove the reference", secret, kind),
	}
}

// authorize returns an error that lists each need that the request's author does not meet.
func authorize(ctx context.Context, cluster client.Writer, needs []need) error {
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	reviews := map[right]*authorizationv1.SubjectAccessReview{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReviews)
	for _, n := range needs {
		for _, r := range n.anyOf {
			if reviews[r] != nil {
				continue
			}
			review := r.reviewFor(request)
			reviews[r] = review
			group.Go(func() error {
				if err := cluster.Create(ctx, review); err != nil {
					return apierrors.NewServiceUnavailable(fmt.Sprintf("cannot check the right to set %s; try again: %v", n.field, err))
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}

	var errs field.ErrorList
	for _, n := range needs {
		if !slices.ContainsFunc(n.anyOf, func(r right) bool { return reviews[r].Status.Allowed }) {
			errs = append(errs, field.Forbidden(n.field, fmt.Sprintf("user %q may not %s", request.UserInfo.Username, n.refusal)))
		}
	}
	if len(errs) > 0 {
		resource := schema.GroupResource{Group: request.Resource.Group, Resource: request.Resource.Resource}
		return apierrors.NewForbidden(resource, request.Name, firstErrors(errs).ToAggregate())
	}
	return nil
}

// reviewFor asks whether a request's author has the right.
func (r right) reviewFor(request admission.Request) *authorizationv1.SubjectAccessReview {
	user := request.UserInfo
	extra := make(map[string]authorizationv1.ExtraValue, len(user.Extra))
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	return &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra,
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: r.verb, Version: "v1", Resource: r.resource, Subresource: r.subresource, Namespace: request.Namespace, Name: r.name,
		},
	}}
}
