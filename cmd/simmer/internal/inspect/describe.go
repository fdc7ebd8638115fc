// Package inspect gathers the state of one function, or of all pools and functions.
package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cluster"
)

// A Description is what a function's own status does not say. A list that could
// not be read is empty, and its error says why.
type Description struct {
	Instances []corev1.Pod
	Routes    []v1alpha1.Route
	Triggers  []v1alpha1.Trigger

	InstancesErr, RoutesErr, TriggersErr error

	// NextSteps say what to do, if the function is not Ready.
	NextSteps []string
}

// Describe gathers what belongs to fn.
func Describe(ctx context.Context, c *cluster.Connection, fn *v1alpha1.Function) Description {
	d := Description{NextSteps: nextSteps(c, fn)}
	var pods corev1.PodList
	if err := c.Client.List(ctx, &pods, client.InNamespace(c.Namespace),
		client.MatchingLabels{api.LabelFunction: fn.Name}, client.HasLabels{api.LabelEnvironment}); err != nil {
		d.InstancesErr = fmt.Errorf("list pods: %w", err)
	}
	d.Instances = pods.Items
	d.Routes, d.RoutesErr = c.RoutesTo(ctx, fn.Name)
	var triggers v1alpha1.TriggerList
	if err := c.Client.List(ctx, &triggers, client.InNamespace(c.Namespace)); err != nil {
		d.TriggersErr = fmt.Errorf("list triggers: %w", err)
	}
	d.Triggers = slices.DeleteFunc(triggers.Items, func(trigger v1alpha1.Trigger) bool { return trigger.Spec.Function != fn.Name })
	return d
}

// MethodsOf shows a route's methods, or * for all.
func MethodsOf(spec *v1alpha1.RouteSpec) string {
	return cmp.Or(strings.Join(spec.Methods, ","), "*")
}

// PathOf shows a route's path, or its prefix as /prefix/*.
func PathOf(spec *v1alpha1.RouteSpec) string {
	return cmp.Or(spec.Path, strings.TrimSuffix(spec.Prefix, "/")+"/*")
}

// ColdStartDuration adds up the phases of a cold start.
func ColdStartDuration(start *v1alpha1.ColdStart) time.Duration {
	return start.Wait.Duration + start.Claim.Duration + start.Fetch.Duration + start.Load.Duration
}
