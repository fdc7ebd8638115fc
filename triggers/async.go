package triggers

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/async"
	"simmer.dev/simmer/internal/policy/policywatch"
	"simmer.dev/simmer/internal/server/component"
	"simmer.dev/simmer/triggers/internal/calls"
	"simmer.dev/simmer/triggers/internal/delivery"
)

// AsyncConfig says how async calls are kept and run.
type AsyncConfig struct {
	// BrokerURL is empty if there are no async calls. BrokerCredentials is the
	// folder of a mounted Secret, if the broker asks for any.
	BrokerURL, BrokerCredentials string
	// Backlog is how many calls a function may have waiting, and Replicas how many
	// of the broker's servers hold each.
	Backlog, Replicas int
	// MaxAttempts counts the first too.
	MaxAttempts int32
}

func addAsync(parts component.Parts, router *delivery.Client, policies *policywatch.Watcher, config AsyncConfig) error {
	if config.BrokerURL == "" {
		return nil
	}
	if config.Backlog < 1 || config.Replicas < 1 || config.MaxAttempts < 1 {
		return errors.New("the backlog, replicas and attempts of async calls must be above zero")
	}
	return parts.Manager.Add(&calls.Worker{
		Broker:  async.Config{URL: config.BrokerURL, Credentials: config.BrokerCredentials},
		Backlog: config.Backlog, Replicas: config.Replicas,
		Backoff: delivery.NewBackoff(&v1alpha1.Retry{MaxAttempts: config.MaxAttempts}),
		Exists: func(namespace string) bool {
			_, namespaces := policies.Snapshot()
			_, exists := namespaces[namespace]
			return exists
		},
		Router: router, Events: parts.Events, Metrics: metrics.Registry, Log: parts.Manager.GetLogger().WithName("async"),
	})
}
