package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

// eachPool examines the Deployments that are pools.
func (c *cluster) eachPool(examine func(*appsv1.Deployment) ([]Finding, error)) ([]Finding, error) {
	pools, listErr := c.pools()
	findings, err := each(pools, examine)
	return findings, worstError(listErr, err)
}

func matches(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

func selects(d *appsv1.Deployment, pod *corev1.Pod) bool {
	return d.Namespace == pod.Namespace && matches(d.Spec.Selector, pod.Labels)
}

func restart(d *appsv1.Deployment) string {
	return fmt.Sprintf("Replace its pods with 'kubectl rollout restart -n %s deployment/%s'.", d.Namespace, d.Name)
}

func (c *cluster) checkFetchers(context.Context) ([]Finding, error) {
	pods, err := c.pods()
	var findings []Finding
	for _, pod := range pods {
		if !pool.HasFetcher(pod) {
			findings = append(findings, found(Failed, "pod", pod,
				"has the label "+api.LabelEnvironment+" and no fetcher, so it is never claimed",
				"It was labelled after its creation, or missed by the webhook. Remove the label, or delete the pod once the check named injection passes."))
		}
	}
	return findings, err
}

func (c *cluster) checkPools(ctx context.Context) ([]Finding, error) {
	return c.eachPool(func(d *appsv1.Deployment) ([]Finding, error) {
		if ptr.Deref(d.Spec.Replicas, 1) == 0 {
			if d.Annotations[api.AnnotationMaxReplicas] != "" {
				return nil, nil // it grows when a call waits
			}
			return []Finding{found(Warning, "deployment", d, "is scaled to 0, so it gives no function a pod",
				"Scale it up, or let Simmer do so with the annotation "+api.AnnotationMaxReplicas+".")}, nil
		}
		health, err := pool.Check(ctx, c.Client, client.ObjectKeyFromObject(d))
		if err != nil || health.Reason == api.ReasonReady {
			return nil, client.IgnoreNotFound(err)
		}
		finding := found(Failed, "deployment", d, fmt.Sprintf("%s: %s", health.Reason, health.Message),
			fmt.Sprintf("Mend what the message names; 'kubectl events -n %s' has more.", d.Namespace))
		if health.Reason == api.ReasonPoolNotReady {
			finding.Status, finding.Remedy = Warning, fmt.Sprintf("This is usual just after a claim or a rollout. If it lasts, see 'kubectl events -n %s'.", d.Namespace)
		}
		return []Finding{finding}, nil
	})
}

// checkResources only warns: a function's own bug is no fault of the platform's.
func (c *cluster) checkResources(ctx context.Context) ([]Finding, error) {
	return each([]string{"Function", "Route", "Trigger"}, func(kind string) ([]Finding, error) {
		var all unstructured.UnstructuredList
		all.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
		objects, err := list[*unstructured.Unstructured](ctx, c, &all)
		resource := strings.ToLower(kind) + "." + v1alpha1.GroupVersion.Group
		var findings []Finding
		for _, object := range objects {
			if problem := notReady(object); problem != "" {
				findings = append(findings, found(Warning, resource, object, problem,
					fmt.Sprintf("See 'kubectl describe -n %s %s/%s'.", object.GetNamespace(), resource, object.GetName())))
			}
		}
		return findings, err
	})
}

// notReady says why an object is not Ready, unless it is meant not to be.
func notReady(object *unstructured.Unstructured) string {
	if suspended, _, _ := unstructured.NestedBool(object.Object, "spec", "suspend"); suspended || object.GetDeletionTimestamp() != nil {
		return ""
	}
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	i := slices.IndexFunc(conditions, func(condition any) bool { return text(condition, "type") == v1alpha1.ConditionReady })
	switch {
	case i < 0:
		return "has no status, so no component has seen it yet"
	case text(conditions[i], "status") == string(metav1.ConditionTrue):
		return ""
	}
	return text(conditions[i], "reason") + ": " + cmp.Or(text(conditions[i], "message"), "it is not Ready")
}

func text(object any, key string) string {
	fields, _ := object.(map[string]any)
	value, _ := fields[key].(string)
	return value
}
