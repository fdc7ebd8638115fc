package triggers

import (
	"fmt"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"simmer.dev/simmer/internal/network/egress"
	"simmer.dev/simmer/internal/policy/policywatch"
	"simmer.dev/simmer/internal/server/component"
	"simmer.dev/simmer/triggers/internal/changes"
	"simmer.dev/simmer/triggers/internal/delivery"
	"simmer.dev/simmer/triggers/internal/messages"
	"simmer.dev/simmer/triggers/internal/status"
	"simmer.dev/simmer/triggers/internal/supervisor"
)

// routineWrites is how often in a second all triggers together record their progress.
const routineWrites = 20

// addTriggers has the leader run every Trigger.
func addTriggers(cluster *rest.Config, parts component.Parts, router *delivery.Client, policies *policywatch.Watcher) (*supervisor.Supervisor, error) {
	mgr := parts.Manager
	guard := &egress.Dialer{Services: parts.Clientset.CoreV1(), Reach: policies.Reach, Listed: egress.NotLocal}
	triggers := supervisor.New(supervisor.Config{
		Cache:  mgr.GetCache(),
		Status: status.Cluster{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Routine: rate.NewLimiter(routineWrites, routineWrites)},
		Events: parts.Events,
		Send:   router.Send,
		Watch:  changes.Cluster{Config: cluster, Clientset: parts.Clientset, Budgets: changes.NewBudgets()}.Run,
		NATS:   messages.Brokers{Secrets: mgr.GetAPIReader(), Reach: guard.Reach, Dial: guard.Dial, Budgets: messages.NewBudgets()}.Run,
	})
	if err := metrics.Registry.Register(triggers); err != nil {
		return nil, fmt.Errorf("register metrics: %w", err)
	}
	return triggers, triggers.Register(mgr)
}
