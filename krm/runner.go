package krm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/krm/internal/images"
	"simmer.dev/simmer/krm/internal/pool"
	"simmer.dev/simmer/krm/internal/templates"
)

const (
	// maxHeldBytes bounds the requests that wait or run, over all images. Each
	// counts for callBytes more, so that their number is bounded too.
	maxHeldBytes = 384 << 20 // +limit=krm-held-request-bytes
	callBytes    = 32 << 10
)

const warmInterval = 30 * time.Second

// A runner implements the evaluator.
type runner struct {
	evaluator.UnimplementedFunctionEvaluatorServer

	names     images.Names
	resolver  *images.Resolver
	pool      *pool.Pool
	held      *semaphore.Weighted
	durations *prometheus.HistogramVec
}

func newRunner(names images.Names, resolver *images.Resolver, pods *pool.Pool) *runner {
	return &runner{
		names: names, resolver: resolver, pool: pods,
		held: semaphore.NewWeighted(maxHeldBytes + callBytes), durations: newCallDurations(),
	}
}

func (r *runner) EvaluateFunction(ctx context.Context, request *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	start := time.Now()
	response, err := r.evaluate(ctx, request)
	r.durations.WithLabelValues(status.Code(err).String()).Observe(time.Since(start).Seconds())
	return response, err
}

func (r *runner) evaluate(ctx context.Context, request *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	ref, err := r.names.Parse(request.GetImage(), request.GetTag())
	if errors.Is(err, images.ErrNotAllowed) {
		return nil, status.Error(codes.PermissionDenied, err.Error())
	} else if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	size := int64(proto.Size(request) + callBytes)
	if !r.held.TryAcquire(size) {
		return nil, status.Errorf(codes.ResourceExhausted, "the runner already holds %d MiB of requests; try again, or add replicas", maxHeldBytes>>20)
	}
	defer r.held.Release(size)

	image, err := r.resolver.Resolve(ctx, ref)
	if errors.Is(err, images.ErrBusy) {
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	} else if err != nil {
		// As in Porch, this is Unknown unless time ran out.
		return nil, status.FromContextError(err).Err()
	}
	return r.pool.Evaluate(ctx, image, &evaluator.EvaluateFunctionRequest{ResourceList: request.GetResourceList(), Image: request.GetImage()})
}

// adopt follows the functions' pods, and learns from those that exist what their images' names meant.
func (r *runner) adopt(ctx context.Context, pods cache.Cache) error {
	if err := informer.Follow(ctx, pods, &corev1.Pod{}, r.pool.SetPod, r.pool.RemovePod); err != nil {
		return err
	}
	var found corev1.PodList
	if err := pods.List(ctx, &found); err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	slices.SortFunc(found.Items, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for _, pod := range found.Items {
		if image, ok := templates.ImageOf(&pod); ok {
			r.resolver.Seed(image)
		}
	}
	return nil
}

// keepWarm follows the tags of the images that have a minimum, until ctx ends.
func (r *runner) keepWarm(ctx context.Context, minimums []minimum) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var warm []pool.Warm
		for _, minimum := range minimums {
			image, err := r.resolver.Resolve(ctx, minimum.ref)
			if err != nil {
				log.FromContext(ctx).Error(err, "An image cannot be kept warm")
				continue
			}
			warm = append(warm, pool.Warm{Image: image, Pods: minimum.pods})
		}
		r.pool.SetWarm(warm)
	}, warmInterval)
}
