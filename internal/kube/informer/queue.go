package informer

import (
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// NewFairQueue is a controller's NewQueue in which namespaces take turns, so that
// one's backlog does not hold up another's work.
func NewFairQueue(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{
		Name: name, Queue: &roundRobin{waiting: map[string][]reconcile.Request{}},
	})
	return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{
		DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[reconcile.Request]{Name: name, Queue: queue}),
	})
}

// roundRobin implements workqueue.Queue.
type roundRobin struct {
	waiting map[string][]reconcile.Request // by namespace
	// turns holds each namespace that has a request waiting, the next first.
	turns  []string
	length int
}

func (q *roundRobin) Touch(reconcile.Request) {}
func (q *roundRobin) Len() int                { return q.length }

func (q *roundRobin) Push(request reconcile.Request) {
	if len(q.waiting[request.Namespace]) == 0 {
		q.turns = append(q.turns, request.Namespace)
	}
	q.waiting[request.Namespace] = append(q.waiting[request.Namespace], request)
	q.length++
}

func (q *roundRobin) Pop() reconcile.Request {
	namespace := q.turns[0]
	requests := q.waiting[namespace]
	q.turns = q.turns[1:]
	q.length--
	if len(requests) == 1 {
		delete(q.waiting, namespace)
	} else {
		q.waiting[namespace] = requests[1:]
		q.turns = append(q.turns, namespace)
	}
	return requests[0]
}
