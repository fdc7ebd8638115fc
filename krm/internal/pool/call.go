package pool

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/internal/slots"
	"simmer.dev/simmer/krm/internal/images"
	"simmer.dev/simmer/krm/internal/wire"
)

const (
	// maxAttempts lets a call move on from a pod that is lost. A KRM function has
	// no effect but its output, so it may run twice.
	maxAttempts = 3
	// timeoutSlack is the wrapper's time to report a timeout itself, with the function's log.
	timeoutSlack = 5 * time.Second
)

// A Conn leads to one pod's wrapper.
type Conn interface {
	// AwaitServing blocks until the wrapper answers.
	AwaitServing(context.Context) error
	Evaluate(context.Context, *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error)
	Close() error
}

// A backend is a Conn as the slot table holds it.
type backend struct {
	conn Conn
	ip   string
	// calls keeps the pod from being deleted, also while a call waits to hear why it was lost.
	calls atomic.Int32
	// pod is the latest state, and the last once closed is set.
	pod    atomic.Pointer[corev1.Pod]
	closed atomic.Bool
}

// Close does nothing, since the connection lasts as long as its pod.
func (*backend) Close() {}

// Evaluate runs a request on a pod of the image. Its errors have gRPC codes.
func (p *Pool) Evaluate(ctx context.Context, image images.Image, request *evaluator.EvaluateFunctionRequest) (*evaluator.EvaluateFunctionResponse, error) {
	id := image.ID()
	for attempt := 1; ; attempt++ {
		p.mu.Lock()
		p.asked[id] = image
		call := p.table.Request(id, attempt > 1)
		p.mu.Unlock()
		if err := call.Wait(ctx, time.Now()); err != nil {
			call.Release(rpc.Fault_FAULT_NONE)
			return nil, p.explain(id, request.GetImage(), err)
		}
		response, lost, err := p.send(ctx, id, call, request)
		if !lost || attempt == maxAttempts {
			return response, err
		}
	}
}

// send makes one attempt and gives its slot back. lost says that the call lost its pod, through no fault of its own.
func (p *Pool) send(ctx context.Context, id string, call *slots.Call[*backend], request *evaluator.EvaluateFunctionRequest) (_ *evaluator.EvaluateFunctionResponse, lost bool, _ error) {
	to := call.Backend()
	to.calls.Add(1)
	defer to.calls.Add(-1)
	pod, callID, giveUp := to.pod.Load(), rand.Text(), time.Now().Add(p.config.Timeout+timeoutSlack)
	bounded, cancel := context.WithDeadline(metadata.AppendToOutgoingContext(ctx, wire.KeyFunction, id, wire.KeyCall, callID), giveUp)
	defer cancel()
	response, err := to.conn.Evaluate(bounded, request)
	switch code := status.Code(err); {
	case err == nil || ctx.Err() != nil:
	case !time.Now().Before(giveUp):
		call.Release(rpc.Fault_FAULT_STUCK)
		return nil, false, status.Errorf(codes.DeadlineExceeded,
			"function %s did not answer from pod %s within the timeout of %s", request.GetImage(), pod.Name, p.config.Timeout)
	case code == codes.Unavailable, code == codes.Canceled: // as when the pod is gone, and its connection closed
		call.Release(rpc.Fault_FAULT_GONE)
		cause := status.Convert(err).Message()
		var ended *corev1.ContainerStateTerminated
		if !errors.Is(err, wire.ErrNotSent) {
			ended = to.awaitTermination(ctx, pod)
		}
		if blame := blameForOOM(pod, ended, callID); blame != "" {
			return nil, false, status.Errorf(codes.Internal, "function %s %s", request.GetImage(), blame)
		} else if ended != nil {
			cause = detailed(fmt.Sprint("its container ended with status ", ended.ExitCode), ended.Reason)
		}
		return nil, true, status.Errorf(codes.Unavailable,
			"function %s lost its pod %d times; the last was %s: %s", request.GetImage(), maxAttempts, pod.Name, cause)
	}
	call.Release(rpc.Fault_FAULT_NONE)
	return response, false, err
}

// explain words a refusal for the runner's callers, since the table's are a router's.
func (p *Pool) explain(id, image string, err error) error {
	refusal, ok := errors.AsType[*slots.Refusal](err)
	if !ok {
		return status.FromContextError(err).Err()
	}
	p.mu.Lock()
	why := cmp.Or(p.why[id], "it has no pod yet")
	p.mu.Unlock()
	switch refusal.Reason {
	case api.ReasonPodCreationFailed:
		return status.Errorf(codes.Unknown, "function %s cannot start: %s", image, refusal.Message)
	case api.ReasonOverBudget:
		return status.Errorf(codes.ResourceExhausted, "function %s cannot start: %s", image, refusal.Message)
	case api.ReasonQueueFull:
		return status.Errorf(codes.ResourceExhausted, "%d calls already wait for function %s: %s", p.config.QueueDepth, image, why)
	default:
		return status.Errorf(codes.DeadlineExceeded, "the call waited %s for function %s: %s", p.config.QueueTimeout, image, why)
	}
}
