// Package async delivers the async calls that routers have stored.
package async

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/async"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/triggers/internal/delivery"
)

const (
	eventType = "dev.simmer.async.call"
	// parallelism is how many of a function's calls one replica runs at once.
	parallelism = 32 // +limit=async-function-concurrency
)

// Config says how async calls are kept and run.
type Config struct {
	// Broker has no URL if there are no async calls.
	Broker async.Config
	// Backlog is how many calls a function may have waiting, and Replicas how many
	// of the broker's servers hold each.
	Backlog, Replicas int
	// MaxAttempts counts the first too.
	MaxAttempts int32
}

// A Worker runs on every replica. The broker shares the calls out between them.
type Worker struct {
	Config
	Backoff delivery.Backoff

	// Exists reports whether a namespace does.
	Exists func(namespace string) bool

	Router  *delivery.Client
	Events  events.EventRecorder
	Metrics prometheus.Registerer
	Log     logr.Logger
}

// NeedLeaderElection is false, so that a failover holds up no call.
func (*Worker) NeedLeaderElection() bool { return false }

// Start works until ctx ends.
func (w *Worker) Start(ctx context.Context) error {
	attempts := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "simmer_async_attempts_total", Help: "Attempts at async calls, by outcome: delivered, retried or dead.",
	}, []string{"outcome"})
	if err := w.Metrics.Register(attempts); err != nil {
		return err
	}
	delivered, retried, dead := attempts.WithLabelValues("delivered"), attempts.WithLabelValues("retried"), attempts.WithLabelValues("dead")

	// Calls that are ending still need the connection.
	connected, disconnect := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), w.Log))
	defer disconnect()
	async.Connect(connected, w.Broker).Work(ctx, async.Worker{
		Backlog: w.Backlog, Replicas: w.Replicas, Parallelism: parallelism, Exists: w.Exists,
		Run: func(ctx context.Context, call *async.Call, attempt int) async.Outcome {
			outcome := w.outcomeOf(w.attempt(ctx, call, attempt), attempt)
			if outcome.RetryAfter > 0 {
				retried.Inc()
			} else if outcome.Failure == nil {
				delivered.Inc()
			}
			return outcome
		},
		DeadLettered: func(letter *async.DeadLetter) {
			dead.Inc()
			w.Log.Info("An async call was given up", "id", letter.ID, "requestID", letter.Header.Get(api.HeaderRequestID),
				"namespace", letter.Function.Namespace, "function", letter.Function.Name,
				"attempts", letter.Attempts, "status", letter.Status, "reason", letter.Reason)
			w.report(letter, api.ReasonDeadLettered, "Gave up the async call")
		},
		Postponed: func(letter *async.DeadLetter, cause error) {
			retried.Inc()
			w.report(letter, api.ReasonDeadLettersFull, fmt.Sprintf("Retry or delete dead letters: %v. Kept in the backlog the async call", cause))
		},
	})
	return nil
}

// attempt waits out an outage of Simmer's own. The broker counts each time that a
// call is handed back, so a few minutes of one would make every call a dead letter.
func (w *Worker) attempt(ctx context.Context, call *async.Call, number int) delivery.Result {
	var outages delivery.Outages
	for failed := 1; ; failed++ {
		if result := w.send(ctx, call, number); !outages.Record(result) {
			return result
		}
		pause.For(ctx, w.Backoff.Delay(failed)) // If ctx has ended, send says so.
	}
}

func (w *Worker) send(ctx context.Context, call *async.Call, attempt int) delivery.Result {
	header := call.Header.Clone()
	header.Set(api.HeaderAsyncID, call.ID)
	header.Set(api.HeaderAttempt, strconv.Itoa(attempt))
	header.Set("X-Fission-Invocation-Id", call.ID)
	header.Set("X-Fission-Invocation-Attempt", strconv.Itoa(attempt))
	function := call.Function
	return w.Router.Send(ctx,
		delivery.Target{Namespace: function.Namespace, Function: function.Name, Method: call.Method, Path: call.Target, Host: call.Host},
		delivery.Event{
			ID: call.ID, Type: eventType, Time: call.Accepted, Header: header, Body: call.Body,
			Source: "/apis/" + v1alpha1.GroupVersion.String() + "/namespaces/" + function.Namespace + "/functions/" + function.Name,
		}.OrOriginal())
}

func (w *Worker) outcomeOf(result delivery.Result, attempt int) async.Outcome {
	switch {
	// A function that answers a form with one of these has done its work. Any other
	// redirect, such as a framework's for a missing slash, says that the work is elsewhere.
	case result.OK(), result.StatusCode == http.StatusFound, result.StatusCode == http.StatusSeeOther:
		return async.Outcome{}
	case result.Reason == api.ReasonInterrupted:
		return async.Outcome{RetryAfter: time.Millisecond} // The function is not at fault, so it is never the last.
	case result.Retryable() && attempt < w.Backoff.MaxAttempts:
		return async.Outcome{RetryAfter: w.Backoff.DelayAfter(attempt, result)}
	default:
		return async.Outcome{Failure: &async.Failure{Status: result.StatusCode, Reason: result.Reason, Message: result.Message}}
	}
}

// report tells the function's owner. Like the log, it leaves out what the function
// answered, which may quote the request.
func (w *Worker) report(letter *async.DeadLetter, reason api.Reason, what string) {
	function := &v1alpha1.Function{ObjectMeta: metav1.ObjectMeta{
		Namespace: letter.Function.Namespace, Name: letter.Function.Name, UID: types.UID(letter.Header.Get("X-Fission-Function-Uid")),
	}}
	w.Events.Eventf(function, nil, corev1.EventTypeWarning, string(reason), "Deliver",
		"%s %s at attempt %d: %s, status %d", what, letter.ID, letter.Attempts, letter.Reason, letter.Status)
}
