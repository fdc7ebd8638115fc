package install

import (
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/common"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestPendingSaysWhyAComponentDoesNotStart(t *testing.T) {
	waiting := func(reason string) corev1.PodStatus {
		return corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Image: "new", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}},
		}}}
	}
	for name, test := range map[string]struct {
		image  string
		status corev1.PodStatus
		want   string
	}{
		"it only needs time":      {"new", waiting("ContainerCreating"), "starting store"},
		"the image is missing":    {"new", waiting("ImagePullBackOff"), "simmer-store cannot pull new; push it"},
		"an earlier try's fault":  {"old", waiting("ImagePullBackOff"), "starting store"},
		"the program keeps dying": {"new", waiting("CrashLoopBackOff"), "simmer-store keeps exiting; see 'kubectl logs -n system store-1'"},
		"there is no volume": {"new", corev1.PodStatus{Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "pod has unbound immediate PersistentVolumeClaims",
		}}}, "simmer-store has no volume yet; it needs a default StorageClass"},
	} {
		labels := map[string]string{"app": "store"}
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "simmer-store"}}
		deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		deployment.Spec.Template.Spec.Containers = []corev1.Container{{Image: "new"}}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "store-1", Labels: labels}, Status: test.status}
		pod.Spec.Containers = []corev1.Container{{Image: test.image}}
		installed := &object{Object: map[string]any{"kind": "Deployment", "metadata": map[string]any{"namespace": "system", "name": "simmer-store"}}}

		c := Cluster{Client: fake.NewClientBuilder().WithObjects(deployment, pod).Build()}
		if got, err := c.Pending(t.Context(), []*object{installed}); err != nil || !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, test.want)
		}
	}
}

func TestPendingSaysWhyTheWebhookHasNoCertificate(t *testing.T) {
	const waits = "simmer-webhook waits for its certificate: "
	for name, test := range map[string]struct{ arg, configMap, want string }{
		"it issues its own": {"--port=10250", "other", "starting webhook"},
		"no Secret":         {"--certificate-secret=mine", "other", waits + "secret/mine: does not exist. Put a new certificate"},
		"no cert-manager":   {"--certificate-secret=mine", "simmer-cert-manager", waits + "certificate/simmer-webhook: does not exist. Install cert-manager."},
	} {
		meta := metav1.ObjectMeta{Namespace: "system", Name: "simmer-webhook", Labels: map[string]string{"app": "webhook"}}
		spec := corev1.PodSpec{Containers: []corev1.Container{{Args: []string{test.arg}}}}
		c := Cluster{Client: fake.NewClientBuilder().WithObjects(
			&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
				Selector: &metav1.LabelSelector{MatchLabels: meta.Labels}, Template: corev1.PodTemplateSpec{Spec: spec},
			}},
			&corev1.Pod{ObjectMeta: meta, Spec: spec},
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: meta.Namespace, Name: test.configMap}},
		).Build()}
		installed := &object{Object: map[string]any{"kind": "Deployment", "metadata": map[string]any{"namespace": meta.Namespace, "name": meta.Name}}}
		if got, err := c.Pending(t.Context(), []*object{installed}); err != nil || !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, test.want)
		}
	}
}

func TestOldKubernetesIsRefused(t *testing.T) {
	var values Values
	values.SetImages("registry.example", "")
	old := &common.Capabilities{KubeVersion: common.KubeVersion{Version: "v1.29.4-gke.1"}}
	if _, err := (Target{Namespace: "system", Version: "1.0.0", capabilities: old}).Manifests(values); err == nil ||
		!strings.Contains(err.Error(), "requires kubeVersion: >=1.30.0") {
		t.Errorf("got %v, want the least version named", err)
	}
}
