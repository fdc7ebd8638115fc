package observe

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/network/isolation"
)

// With a wrong port, a pool's NetworkPolicy would shut the routers out.
func TestCacheKeepsThePortThatAPoolsPolicyOpens(t *testing.T) {
	meta := metav1.ObjectMeta{Labels: map[string]string{api.LabelEnvironment: "perl"}, Annotations: map[string]string{api.AnnotationPort: "9000"}}
	pod, _ := trim(&corev1.Pod{ObjectMeta: *meta.DeepCopy()})
	deployment, _ := trim(&appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{ObjectMeta: meta}}})
	for _, kept := range []*metav1.ObjectMeta{&pod.(*corev1.Pod).ObjectMeta, &deployment.(*appsv1.Deployment).Spec.Template.ObjectMeta} {
		if port := isolation.RuntimePort(kept); port != 9000 || kept.Labels[api.LabelEnvironment] != "perl" {
			t.Errorf("got the port %d from %+v", port, kept)
		}
	}
}
