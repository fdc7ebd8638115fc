package elastic

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	ledgerName = "simmer-pool-growth"
	ledgerKey  = "loans.json"
	// maxLoans keeps one namespace from filling the ConfigMap, which all need in order to grow.
	maxLoans = 64 // +limit=namespace-growing-pools
)

// A loan records replicas that poolctl has added to a Deployment.
type loan struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// Base is the owner's own count, to go back to.
	Base int32 `json:"base"`
	// From and To differ while a write to /scale may or may not have happened.
	// Any other count is the owner's doing.
	From int32 `json:"from"`
	To   int32 `json:"to"`
}

// A ledger keeps loans in poolctl's own namespace, so that a new leader can give
// replicas back, and nothing but /scale is written to a user's Deployment.
type ledger struct {
	client    client.Client
	reader    client.Reader
	namespace string

	// Both are nil until loaded, and again after a failed write.
	stored *corev1.ConfigMap
	loans  map[string]loan // by namespace/name
}

func (l *ledger) load(ctx context.Context) error {
	if l.stored != nil {
		return nil
	}
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: ledgerName}}
	loans := map[string]loan{}
	switch err := l.reader.Get(ctx, client.ObjectKeyFromObject(stored), stored); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("read ConfigMap %s: %w", ledgerName, err)
	default:
		if err := json.Unmarshal([]byte(stored.Data[ledgerKey]), &loans); err != nil {
			return fmt.Errorf("read ConfigMap %s, which is safe to delete: %w", ledgerName, err)
		}
	}
	l.stored, l.loans = stored, loans
	return nil
}

func (l *ledger) isFull(namespace string) bool {
	count := 0
	for _, owed := range l.loans {
		if owed.Namespace == namespace {
			count++
		}
	}
	return count >= maxLoans
}

// set records a Deployment's loan, or with nil that it has none.
func (l *ledger) set(ctx context.Context, deployment types.NamespacedName, next *loan) error {
	_, exists := l.loans[deployment.String()]
	switch {
	case next != nil:
		l.loans[deployment.String()] = *next
	case exists:
		delete(l.loans, deployment.String())
	default:
		return nil
	}
	data, err := json.Marshal(l.loans)
	l.stored.Data = map[string]string{ledgerKey: string(data)}
	switch {
	case err != nil:
	case l.stored.ResourceVersion == "":
		err = l.client.Create(ctx, l.stored)
	default:
		err = l.client.Update(ctx, l.stored)
	}
	if err != nil {
		l.stored, l.loans = nil, nil
		return fmt.Errorf("write ConfigMap %s: %w", ledgerName, err)
	}
	return nil
}
