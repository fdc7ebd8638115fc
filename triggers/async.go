package triggers

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy/policywatch"
	"simmer.dev/simmer/internal/server/component"
	"simmer.dev/simmer/triggers/internal/async"
	"simmer.dev/simmer/triggers/internal/delivery"
)

func addAsync(parts component.Parts, router *delivery.Client, policies *policywatch.Watcher, config async.Config) error {
	if config.Broker.URL == "" {
		return nil
	}
	if config.Backlog < 1 || config.Replicas < 1 || config.MaxAttempts < 1 {
		return errors.New("the backlog, replicas and attempts of async calls must be above zero")
	}
	return parts.Manager.Add(&async.Worker{
		Config:  config,
		Backoff: delivery.NewBackoff(&v1alpha1.Retry{MaxAttempts: config.MaxAttempts}),
		Exists: func(namespace string) bool {
			_, namespaces := policies.Snapshot()
			_, exists := namespaces[namespace]
			return exists
		},
		Router: router, Events: parts.Events, Metrics: metrics.Registry, Log: parts.Manager.GetLogger().WithName("async"),
	})
}
