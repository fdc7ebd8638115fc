package command

import (
	"time"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/api/v1alpha1"
)

func (a *app) triggerListCommand() *cobra.Command {
	return a.withList(&cobra.Command{
		Short: "List triggers",
		Example: `  simmer trigger list

  # In every namespace, with each one's next tick and last error
  simmer trigger list -A -o wide`,
	}, "Trigger", listing{
		columns:     []string{"NAME", "FUNCTION", "SOURCE", "READY", "REASON", "DELIVERED", "FAILED", "AGE"},
		wideColumns: []string{"NEXT", "ERROR", "MESSAGE"},
	}, rowsOf(a, triggerCells))
}

func triggerCells(trigger *v1alpha1.Trigger) []any {
	status := &trigger.Status
	ready, reason, message := readiness(status.Conditions, status.ObservedGeneration, trigger.Generation)
	var delivered, failed, next, cause string
	if last := status.LastDelivery; last != nil {
		delivered = age(last.Time)
	}
	if last := status.LastError; last != nil {
		failed, cause = age(last.Time), last.Reason+": "+last.Message
	}
	if status.NextScheduleTime != nil {
		next = status.NextScheduleTime.UTC().Format(time.RFC3339)
	}
	return []any{
		trigger.Name, trigger.Spec.Function, status.Source, ready, reason, delivered, failed,
		age(trigger.CreationTimestamp), next, cause, message,
	}
}
