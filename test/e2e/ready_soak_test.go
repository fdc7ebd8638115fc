//go:build e2e && soak

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

// One node would take many minutes to start a pod for each, so this follows the first few.
func TestSoakFiveHundredFunctionsAtOnce(t *testing.T) {
	const functions, followed, replicas = 500, 15, 4
	h := harness.New(t)
	h.Pool("pool", harness.Fission, replicas)
	routed(h, "neighbour", text("ok"), func(f *v1alpha1.Function) { f.Spec.Scaling.SingleUse = true })
	for i := range functions {
		h.Create(h.NewFunction(fmt.Sprint("applied-", i), "pool", text("ok"), harness.LoadedAtDeploy))
	}
	h.Route(fmt.Sprint("applied-", functions-1))
	last := h.Call(harness.Request{Path: h.Path(fmt.Sprint("applied-", functions-1))})
	served(t, last)

	ready, slowest := 0, last.Took
	for ready < followed {
		before := ready
		h.Eventually("more functions are Ready", func() error {
			var list v1alpha1.FunctionList
			h.Must(h.Client.List(h.Context(), &list, client.InNamespace(h.Namespace)))
			instances := 0
			ready = 0
			for _, function := range list.Items {
				if !function.Spec.Lazy && meta.IsStatusConditionTrue(function.Status.Conditions, v1alpha1.ConditionReady) {
					ready++
					instances += int(function.Status.Instances)
				}
			}
			if instances > replicas {
				t.Fatalf("%d pods are kept while other functions wait", instances)
			}
			if ready < before+3 {
				return fmt.Errorf("%d are", ready)
			}
			return nil
		})
		response := h.Call(harness.Request{Path: h.Path("neighbour")})
		served(t, response)
		slowest = max(slowest, response.Took)
	}
	t.Logf("the slowest cold start took %s, while %d functions became Ready", slowest, ready)
}

func TestSoakLeaderChangeRollsNothingBack(t *testing.T) {
	h := harness.New(t)
	h.Pool("pool", harness.Python, 2)
	code := func(top string) harness.Files { return harness.Files{"main.py": top + "\ndef main(): return 'ok'\n"} }
	function := routed(h, "app", code(""), instances(3, 3))
	first := function.Status.Revision

	h.Update(function, func() { function.Spec.Source.Files = code("import time; time.sleep(8)") })
	h.Eventually("the second revision is replacing the first", func() error {
		h.Must(h.Refresh(function))
		if function.Status.LastLoadedRevision == first {
			return fmt.Errorf("status is %+v", function.Status)
		}
		return nil
	})
	second := function.Status.LastLoadedRevision
	h.Update(function, func() { function.Spec.Source.Files = code("import left_pad") })
	h.AwaitReason(function, api.ReasonModuleNotFound)
	if function.Status.Revision != first {
		t.Fatalf("the update was over too soon: %+v", function.Status)
	}
	h.Delete(h.Leader())

	h.Eventually("the second revision has every instance", func() error {
		h.Get(h.Path("app"))
		h.Must(h.Refresh(function))
		if function.Status.LastLoadedRevision != second {
			t.Fatalf("the function has gone back from %s: %+v", second, function.Status)
		}
		if function.Status.Revision != second || function.Status.Instances != 3 {
			return fmt.Errorf("status is %+v", function.Status)
		}
		return nil
	})
	h.AwaitReason(function, api.ReasonModuleNotFound)
	h.AwaitSystem()
}

// The kubelet measures volumes about once a minute.
func TestSoakEvictionForAFullVolumeIsNamed(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("pool", harness.Python, 1, func(d *appsv1.Deployment) {
		pod := &d.Spec.Template.Spec
		pod.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{
			EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse("1Mi"))},
		}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}}
	})
	function := routed(h, "writer", harness.Files{"main.py": `import pathlib
def main():
    return str(pathlib.Path("/scratch/file").write_bytes(b"x" * (4 << 20)))
`}, idleFor(time.Hour))
	h.Get(h.Path("writer"))
	h.Within(3*time.Minute, "the eviction is the last failure", func() error {
		h.Must(h.Refresh(function))
		if last := function.Status.LastFailure; last == nil || last.Reason != string(api.ReasonVolumeFull) {
			return fmt.Errorf("that is %+v", last)
		}
		return nil
	})
	if ready := h.AwaitReason(function, api.ReasonVolumeFull); !strings.Contains(ready.Message, `"scratch"`) {
		t.Errorf("the message %q does not name the volume", ready.Message)
	}
	awaitEvent(h, "Function/writer", string(api.ReasonVolumeFull))
	h.Get(h.Path("writer"))
}
