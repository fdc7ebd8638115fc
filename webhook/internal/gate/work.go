package gate

import (
	"context"
	"fmt"
	"math"
	"net/http"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/x/fairshare"
)

const (
	// A namespace may have namespaceBytes of objects running or waiting, each counted as at
	// least minObjectBytes. That leaves others half of the room for bodies, and most connections.
	namespaceBytes = apiServerBytes / 2 // +limit=admission-namespace-bytes
	minObjectBytes = 32 << 10           // +limit=admission-object-min-bytes

	// What a hook keeps in memory for a request is estimated from its bytes and values.
	// As many of those bytes as fit in annotations may be parsed again.
	costPerByte       = 4
	costPerValue      = 640
	costPerParsedByte = 32
	maxParsedBytes    = int64(apivalidation.TotalAnnotationSizeLimitB)
	maxCost           = costPerByte*maxBodyBytes + costPerValue*maxValues + costPerParsedByte*maxParsedBytes
	totalCost         = maxCost + 16<<20
)

// work bounds the requests that hooks work on.
type work struct {
	admitted, running *fairshare.Semaphore
}

func newWork() work {
	return work{admitted: fairshare.NewSemaphore(math.MaxInt64, namespaceBytes), running: fairshare.NewSemaphore(totalCost, maxCost)}
}

// bound has a request wait for memory, and refuses it if its namespace has too many that do.
func (w work) bound(next admission.Handler) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) admission.Response {
		size := int64(len(request.Object.Raw) + len(request.OldObject.Raw))
		leave, ok := w.admitted.TryAcquire(request.Namespace, max(size, minObjectBytes))
		if !ok {
			return overBudget()
		}
		defer leave()
		values := countValues(request.Object.Raw) + countValues(request.OldObject.Raw)
		release, ok := w.running.Acquire(ctx, request.Namespace, costPerByte*size+costPerValue*values+costPerParsedByte*min(size, maxParsedBytes))
		if !ok {
			return overBudget()
		}
		defer release()
		return next.Handle(ctx, request)
	}
}

func overBudget() admission.Response {
	return tryAgain(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests,
		fmt.Sprintf("%s: too many of this namespace's writes are being admitted; send fewer at once", api.ReasonOverBudget))
}
