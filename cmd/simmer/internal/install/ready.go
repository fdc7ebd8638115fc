package install

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/certs"
)

// Pending says what keeps the installed objects from working, or returns "" if nothing does.
func (c *Cluster) Pending(ctx context.Context, installed []*unstructured.Unstructured) (string, error) {
	var starting []string
	for _, obj := range installed {
		if obj.GetKind() != "Deployment" {
			continue
		}
		var d appsv1.Deployment
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(obj), &d); err != nil {
			return "", err
		}
		if rolledOut(&d) {
			continue
		}
		if problem, err := c.diagnose(ctx, &d); problem != "" || err != nil {
			return d.Name + " " + problem, err
		}
		starting = append(starting, strings.TrimPrefix(d.Name, "simmer-"))
	}
	if len(starting) > 0 {
		return "starting " + strings.Join(starting, ", "), nil
	}
	return c.tryWebhook(ctx), nil
}

func rolledOut(d *appsv1.Deployment) bool {
	want, status := ptr.Deref(d.Spec.Replicas, 1), d.Status
	return status.ObservedGeneration >= d.Generation && status.Replicas == want && status.UpdatedReplicas == want && status.AvailableReplicas == want
}

// diagnose returns "" for a Deployment that only needs time.
func (c *Cluster) diagnose(ctx context.Context, d *appsv1.Deployment) (string, error) {
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return "cannot make a pod: " + condition.Message, nil
		}
	}
	var pods corev1.PodList
	if err := c.Client.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabels(d.Spec.Selector.MatchLabels)); err != nil {
		return "", err
	}
	// The others are from an earlier try, whose fault this one may have mended.
	current := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
			return container.Image == d.Spec.Template.Spec.Containers[0].Image
		})
	})
	if len(current) == 0 {
		return "", nil
	}
	newest := slices.MaxFunc(current, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	if problem := diagnosePod(&newest); problem != "" {
		return problem, nil
	}
	return c.diagnoseCertificate(ctx, d)
}

// diagnoseCertificate says why a webhook lacks a certificate that cert-manager or the user must supply.
func (c *Cluster) diagnoseCertificate(ctx context.Context, d *appsv1.Deployment) (string, error) {
	for _, arg := range d.Spec.Template.Spec.Containers[0].Args {
		secret, ok := strings.CutPrefix(arg, "--certificate-secret=")
		if !ok {
			continue
		}
		faults, err := certs.InspectExternal(ctx, c.Client, d.Namespace, secret, time.Now())
		if err != nil || len(faults) == 0 || faults[0].Warning {
			return "", err
		}
		return fmt.Sprintf("waits for its certificate: %s: %s. %s", faults[0].Object, faults[0].Problem, faults[0].Remedy), nil
	}
	return "", nil
}

func diagnosePod(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type != corev1.PodScheduled || condition.Reason != corev1.PodReasonUnschedulable {
			continue
		}
		if strings.Contains(condition.Message, "unbound immediate PersistentVolumeClaims") {
			return "has no volume yet; it needs a default StorageClass, or the value store.volume.storageClassName or store.s3.url"
		}
		return "cannot be scheduled: " + condition.Message
	}
	for _, status := range pod.Status.ContainerStatuses {
		if status.State.Waiting == nil {
			continue
		}
		switch status.State.Waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName":
			return fmt.Sprintf("cannot pull %s; push it, or check --registry, --tag and the value image.pullSecrets", status.Image)
		case "CreateContainerConfigError", "CreateContainerError":
			return "cannot start: " + status.State.Waiting.Message
		case "CrashLoopBackOff":
			return fmt.Sprintf("keeps exiting; see 'kubectl logs -n %s %s'", pod.Namespace, pod.Name)
		}
	}
	return ""
}

// tryWebhook sends a Route through admission, which the API server can reach only some time after the pods are Ready.
func (c *Cluster) tryWebhook(ctx context.Context) string {
	err := c.Client.Create(ctx, &v1alpha1.Route{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, GenerateName: installer + "-"},
		Spec:       v1alpha1.RouteSpec{Path: "/" + installer, Function: installer},
	}, client.DryRunAll)
	// A Policy's refusal is an answer too.
	if err == nil || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return ""
	}
	return "the webhook does not answer yet: " + err.Error()
}
