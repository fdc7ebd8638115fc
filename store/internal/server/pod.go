package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/x/ratelimit"
)

// podUIDKey is in the review of a token that is bound to a pod.
const podUIDKey = "authentication.kubernetes.io/pod-uid"

// reviewsPerSecond is one namespace's part of the store's requests to the API server.
const reviewsPerSecond = 10 // +limit=store-job-requests-per-second

// A TokenReviewer asks the API server whose a token is.
type TokenReviewer interface {
	Create(context.Context, *authenticationv1.TokenReview, metav1.CreateOptions) (*authenticationv1.TokenReview, error)
}

// checkPod refuses a request that does not come from a pod in the namespace.
func (s *server) checkPod(r *http.Request, namespace string) error {
	denied := blobs.Refuse(http.StatusForbidden, "the ticket is good only with the token of a pod in namespace %s", namespace)
	token := r.Header.Get(blobs.TokenHeader)
	if token == "" {
		return denied
	}
	if !s.reviews.GetOrCreate(namespace, ratelimit.Rule{Rate: reviewsPerSecond, Burst: 5 * reviewsPerSecond, MaxKeys: maxRequests}).Allow() {
		return blobs.Refuse(http.StatusTooManyRequests, "the Jobs of namespace %s ask too often; try again", namespace)
	}
	review, err := s.Reviews.Create(r.Context(), &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{blobs.TokenAudience}},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("review a pod's token: %w", err)
	}
	status := review.Status
	if !status.Authenticated || !slices.Contains(status.Audiences, blobs.TokenAudience) ||
		!strings.HasPrefix(status.User.Username, "system:serviceaccount:"+namespace+":") || len(status.User.Extra[podUIDKey]) == 0 {
		return denied
	}
	return nil
}
