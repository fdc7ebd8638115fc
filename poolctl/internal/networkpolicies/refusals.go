package networkpolicies

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Refusals holds what to tell the owner of each pool whose policy cannot be written. It is safe for concurrent use.
type Refusals struct {
	// Changed is called when Message has a new answer for a pool.
	Changed func(ctx context.Context, namespace, environment string) error

	messages sync.Map // of a string for each pool's NamespacedName
}

// Message gives the cause and the remedy, or is empty if nothing is known against the pool.
func (r *Refusals) Message(namespace, environment string) string {
	if message, ok := r.messages.Load(types.NamespacedName{Namespace: namespace, Name: environment}); ok {
		return message.(string)
	}
	return ""
}

// set forgets a pool if message is empty. Only the pool's own reconciliation calls it.
func (r *Refusals) set(ctx context.Context, pool types.NamespacedName, message string) error {
	switch message {
	case r.Message(pool.Namespace, pool.Name):
		return nil
	case "":
		r.messages.Delete(pool)
	default:
		r.messages.Store(pool, message)
	}
	return r.Changed(ctx, pool.Namespace, pool.Name)
}
