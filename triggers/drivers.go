package triggers

import (
	"fmt"

	"golang.org/x/time/rate"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"simmer.dev/simmer/internal/network/egress"
	"simmer.dev/simmer/internal/policy/policywatch"
	"simmer.dev/simmer/internal/server/component"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/feed"
	"simmer.dev/simmer/triggers/internal/nats"
	"simmer.dev/simmer/triggers/internal/schedule"
	"simmer.dev/simmer/triggers/internal/status"
	"simmer.dev/simmer/triggers/internal/supervisor"
	"simmer.dev/simmer/triggers/internal/watch"
)

// routineWrites is how often in a second all triggers together record their progress.
const routineWrites = 20

// drivers returns the driver of each of triggerspec.Kinds, by its name. secrets reads from the API server.
func drivers(cluster *rest.Config, clientset kubernetes.Interface, secrets client.Reader, guard *egress.Dialer) map[string]feed.Driver {
	return map[string]feed.Driver{
		"schedule": schedule.NewDriver(),
		"watch":    watch.NewDriver(cluster, clientset),
		"nats":     nats.NewDriver(secrets, guard),
	}
}

// addTriggers has the leader run every Trigger.
func addTriggers(cluster *rest.Config, parts component.Parts, router *delivery.Client, policies *policywatch.Watcher) (*supervisor.Supervisor, error) {
	mgr := parts.Manager
	guard := &egress.Dialer{Services: parts.Clientset.CoreV1(), Reach: policies.Reach, Listed: egress.NotLocal}
	triggers := supervisor.New(supervisor.Config{
		Cache:   mgr.GetCache(),
		Status:  status.Cluster{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Routine: rate.NewLimiter(routineWrites, routineWrites)},
		Events:  parts.Events,
		Send:    router.Send,
		Drivers: drivers(cluster, parts.Clientset, mgr.GetAPIReader(), guard),
	})
	if err := metrics.Registry.Register(triggers); err != nil {
		return nil, fmt.Errorf("register metrics: %w", err)
	}
	return triggers, triggers.Register(mgr)
}
