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
	configMapName = "simmer-pool-growth"
	configMapKey  = "loans.json"
	// maxGrownPools keeps one namespace from filling the ConfigMap, which all need in order to grow.
	maxGrownPools = 64 // +limit=namespace-growing-pools
)

// A growth records replicas that poolctl has added to a Deployment.
type growth struct {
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

// A growthStore keeps growths in poolctl's own namespace, so that a new leader can give
// replicas back, and nothing but /scale is written to a user's Deployment.
type growthStore struct {
	client    client.Client
	reader    client.Reader
	namespace string

	// Both are nil until loaded, and again after a failed write.
	stored *corev1.ConfigMap
	grown  map[string]growth // by namespace/name
}

func (s *growthStore) load(ctx context.Context) error {
	if s.stored != nil {
		return nil
	}
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: configMapName}}
	grown := map[string]growth{}
	switch err := s.reader.Get(ctx, client.ObjectKeyFromObject(stored), stored); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("read ConfigMap %s: %w", configMapName, err)
	default:
		if err := json.Unmarshal([]byte(stored.Data[configMapKey]), &grown); err != nil {
			return fmt.Errorf("read ConfigMap %s, which is safe to delete: %w", configMapName, err)
		}
	}
	s.stored, s.grown = stored, grown
	return nil
}

func (s *growthStore) isFull(namespace string) bool {
	count := 0
	for _, record := range s.grown {
		if record.Namespace == namespace {
			count++
		}
	}
	return count >= maxGrownPools
}

// set records a Deployment's growth, or with nil that it has none.
func (s *growthStore) set(ctx context.Context, deployment types.NamespacedName, next *growth) error {
	_, exists := s.grown[deployment.String()]
	switch {
	case next != nil:
		s.grown[deployment.String()] = *next
	case exists:
		delete(s.grown, deployment.String())
	default:
		return nil
	}
	data, err := json.Marshal(s.grown)
	s.stored.Data = map[string]string{configMapKey: string(data)}
	switch {
	case err != nil:
	case s.stored.ResourceVersion == "":
		err = s.client.Create(ctx, s.stored)
	default:
		err = s.client.Update(ctx, s.stored)
	}
	if err != nil {
		s.stored, s.grown = nil, nil
		return fmt.Errorf("write ConfigMap %s: %w", configMapName, err)
	}
	return nil
}
