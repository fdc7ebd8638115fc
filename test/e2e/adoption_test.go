//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

// asApplication turns NewPool's Deployment into a web server that is no pool.
func asApplication(d *appsv1.Deployment) {
	template := &d.Spec.Template
	delete(template.Labels, api.LabelEnvironment)
	template.Annotations = nil
	template.Spec.TerminationGracePeriodSeconds = new(int64(1))
	template.Spec.Containers[0].Command = []string{"python3", "-m", "http.server", "8080"}
	template.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8080)}},
		PeriodSeconds: 1,
	}
}

func TestLabellingALiveDeploymentWarnsAndUnlabellingRestoresIt(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	shop := h.Pool("shop", harness.Python, 1, asApplication)
	original := shop.Spec.Template.DeepCopy()
	h.Kubectl("expose", "deployment/shop", "--name=front", "--port=8080")
	h.Kubectl("autoscale", "deployment/shop", "--name=scaler", "--min=1", "--max=1")
	h.Kubectl("create", "poddisruptionbudget", "budget", "--selector=app=shop", "--min-available=1")

	h.Kubectl("annotate", "deployment/shop", api.AnnotationRuntime+"=python", "simmer.dev/prot=80")
	output, err := h.Try("kubectl", "label", "deployment/shop", api.LabelEnvironment+"=shop")
	h.Must(err)
	for _, want := range []string{
		`command "python3 -m http.server 8080", readinessProbe`,
		`Service "front"`,
		`HorizontalPodAutoscaler "scaler"`,
		`PodDisruptionBudget "budget"`,
		"did you mean simmer.dev/port?",
	} {
		if !strings.Contains(output.Stderr, want) {
			t.Errorf("no warning has %q:\n%s", want, output.Stderr)
		}
	}
	_, err = h.Try("kubectl", "annotate", "deployment/shop", api.AnnotationMaxReplicas+"=5")
	if err == nil || !strings.Contains(err.Error(), `HorizontalPodAutoscaler "scaler"`) {
		t.Errorf("got error %v for max-replicas, want one that names the autoscaler", err)
	}
	h.AwaitRollout(shop)
	h.Function("hello", "shop", answersOK)
	h.Route("hello")
	h.Get(h.Path("hello"))
	h.AwaitInstances("hello", 1)

	output, err = h.Try("kubectl", "label", "deployment/shop", api.LabelEnvironment+"-")
	if !strings.Contains(output.Stderr, "delete those Functions") {
		t.Errorf("no warning tells of the claimed pods: %s (%v)", output.Stderr, err)
	}
	h.AwaitRollout(shop) // Ready by the application's own probe
	if diff := cmp.Diff(original, &shop.Spec.Template); diff != "" {
		t.Errorf("the template was not restored (-want +got):\n%s", diff)
	}
}

func TestCarriedLabelSurvivesEachWayOfApplyingAManifest(t *testing.T) {
	t.Parallel()
	shared := harness.New(t)
	for name, command := range map[string][]string{
		"client-side": {"apply"},
		"server-side": {"apply", "--server-side"},
		"replace":     {"replace"},
	} {
		t.Run(name, func(t *testing.T) {
			h := shared.For(t)
			manifest := h.NewPool(name, harness.Python, 0, asApplication)
			manifest.APIVersion, manifest.Kind = "apps/v1", "Deployment"
			file := filepath.Join(t.TempDir(), "manifest.json")
			// write sends the manifest, and returns the stored template.
			write := func(command []string, wantEnvironment string) corev1.PodTemplateSpec {
				t.Helper()
				data, err := json.Marshal(manifest)
				h.Must(err)
				h.Must(os.WriteFile(file, data, 0o600))
				h.Kubectl(append(command, "--filename", file)...)
				stored := &appsv1.Deployment{}
				stored.Namespace, stored.Name = h.Namespace, name
				h.Must(h.Refresh(stored))
				if got := stored.Spec.Template.Labels[api.LabelEnvironment]; got != wantEnvironment {
					t.Fatalf("the template's environment is %q, want %q", got, wantEnvironment)
				}
				return stored.Spec.Template
			}
			create := command
			if name == "replace" {
				create = []string{"create"}
			}

			manifest.Labels[api.LabelEnvironment] = "one"
			if diff := cmp.Diff(write(create, "one"), write(command, "one")); diff != "" {
				t.Errorf("the same manifest changed the template:\n%s", diff)
			}
			clear(manifest.Labels)
			write(command, "")
			manifest.Labels[api.LabelEnvironment] = "two"
			write(command, "two")
			manifest.Labels, manifest.Spec.Template.Labels[api.LabelEnvironment] = nil, "two"
			write(command, "two")
		})
	}
}

func TestTwoDeploymentsFormOnePoolWhoseInstancesOutliveIt(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	empty := h.Pool("pool", harness.Python, 0)
	twin := h.Pool("twin", harness.Python, 0, asApplication)
	h.Kubectl("annotate", "deployment/twin", api.AnnotationRuntime+"=python")
	output, err := h.Try("kubectl", "label", "deployment/twin", api.LabelEnvironment+"=pool")
	h.Must(err)
	if want := `Deployment "pool" is also labelled`; !strings.Contains(output.Stderr, want) {
		t.Errorf("no warning has %q:\n%s", want, output.Stderr)
	}
	h.Kubectl("scale", "deployment/twin", "--replicas=1")
	h.AwaitRollout(twin)
	h.Function("warm", "pool", answersOK)
	h.Route("warm")
	h.Get(h.Path("warm"))
	instance := h.AwaitInstances("warm", 1)[0]

	h.Delete(empty)
	h.Delete(twin)
	cold := h.NewFunction("cold", "pool", answersOK)
	h.Create(cold)
	h.AwaitReason(cold, api.ReasonEnvironmentNotFound)

	h.Get(h.Path("warm"))
	if now := h.AwaitInstances("warm", 1)[0]; now.UID != instance.UID {
		t.Errorf("the function moved from %s to %s", instance.Name, now.Name)
	}
}
