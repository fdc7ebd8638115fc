//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/internal/testutil/origintest"
	"simmer.dev/simmer/test/internal/harness"
)

func TestKRMRunnerInPorchsManifests(t *testing.T) {
	t.Parallel()
	p := installPorch(t)
	image := os.Getenv("KRM_IMAGE")
	digest, err := pullImage(p.system, image).Digest()
	p.system.Must(err)
	runner := runnerAt(p.runners()[0])

	t.Log("The documented template gives a pinned pod, behind a Service.")
	p.labels(runner, image)
	first := p.onlyPod("krm-label", func(*corev1.Pod) bool { return true })
	if !strings.HasSuffix(first.Spec.Containers[0].Image, "@"+digest.String()) || first.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] != "true" {
		t.Errorf("got the image %s and the annotations %v", first.Spec.Containers[0].Image, first.Annotations)
	}
	service := p.service(first)
	p.system.Eventually("the Service leads to the wrapper", func() error {
		_, err := p.system.Try("grpcurl", "-plaintext", "-connect-timeout=2", "-proto=test/e2e/testdata/krm/porch.proto",
			"-d", `{"resource_list": "a2luZDogUmVzb3VyY2VMaXN0Cml0ZW1zOiBbXQo="}`, // an empty list
			net.JoinHostPort(service.Spec.ClusterIP, "9446"), "evaluator.FunctionEvaluator/EvaluateFunction")
		return err
	})

	t.Log("An edit rolls the pod and its Service.")
	registry := origintest.Registry(t, p.system.NodeAddress())
	private := registry + "/team/private:1"
	origintest.Push(t, private, pullImage(p.system, image))
	trustRegistry(t, registry)
	runner.fails(t, krmRequest{Image: private}, codes.Unknown, "the registry refused")
	p.functions.Kubectl("create", "secret", "docker-registry", "pull", "--docker-server", registry, "--docker-username", origintest.User, "--docker-password", origintest.Password)
	p.editTemplate("template", "\nspec:\n", "\nspec:\n  imagePullSecrets: [{name: pull}]\n")
	p.editTemplate("serviceTemplate", "protocol: TCP", "name: edited, protocol: TCP")
	hasSecret := func(pod *corev1.Pod) bool { return len(pod.Spec.ImagePullSecrets) == 1 }
	rolled := p.onlyPod("krm-label", hasSecret)
	p.functions.Eventually("the Service follows its template", func() error {
		if err := p.functions.Refresh(service); err != nil || service.Spec.Ports[0].Name == "edited" {
			return err
		}
		return fmt.Errorf("it has the ports %v", service.Spec.Ports)
	})

	t.Log("A broken template is reported by rule, and the last good one pulls a private image.")
	p.editTemplate("template", "name: function", "name: misnamed")
	p.system.Eventually("the runner names the broken rule", func() error {
		if log := p.system.Kubectl("logs", "deployment/function-runner"); !strings.Contains(log, "breaks rule 1") {
			return errors.New(log)
		}
		return nil
	})
	p.labels(runner, private)
	idle := p.service(p.onlyPod("private", hasSecret))
	p.editTemplate("template", "name: misnamed", "name: function")

	t.Log("The next runner adopts the pods, keeps the warm one, and collects the other with its Service.")
	p.reconfigure(1, "--pod-ttl=1s", "--warm="+image, "--allowed-images="+image, "--log-level=5")
	runner = runnerAt(p.runners()[0])
	p.system.Eventually("the idle function is collected", func() error {
		if pods := p.pods("private"); len(pods) > 0 || p.system.Refresh(idle) == nil {
			return fmt.Errorf("it has %d pods, or still its Service", len(pods))
		}
		return nil
	})
	p.onlyPod("krm-label", func(pod *corev1.Pod) bool { return pod.UID == rolled.UID })
	p.labels(runner, image)
	runner.fails(t, krmRequest{Image: private}, codes.PermissionDenied, "allowed images")
}

type porch struct {
	t                 *testing.T
	system, functions *harness.Harness
}

func installPorch(t *testing.T) porch {
	// Porch's manifests set no security context.
	baseline := func(ns *corev1.Namespace) { ns.Labels["pod-security.kubernetes.io/enforce"] = "baseline" }
	p := porch{t: t, system: harness.New(t, baseline), functions: harness.New(t, baseline)}
	server := harness.Router.Deployment()
	p.system.Must(p.system.Refresh(server))
	text, err := os.ReadFile("testdata/krm/porch.yaml")
	p.system.Must(err)
	values := map[string]string{"SERVER_IMAGE": server.Spec.Template.Spec.Containers[0].Image, "POD_NAMESPACE": p.functions.Namespace}
	manifest := filepath.Join(p.t.TempDir(), "porch.yaml")
	p.system.Must(os.WriteFile(manifest, []byte(os.Expand(string(text), func(key string) string { return values[key] })), 0o600))

	p.functions.Kubectl("create", "role", "pods", "--resource=pods,services", "--verb=create,delete,patch,get,watch,list")
	p.functions.Kubectl("create", "role", "secrets", "--resource=secrets", "--verb=get")
	for _, role := range []string{"pods", "secrets"} {
		p.functions.Kubectl("create", "rolebinding", role, "--role", role, "--serviceaccount", p.system.Namespace+":porch-fn-runner")
	}
	p.system.Kubectl("apply", "--filename", manifest)
	p.t.Cleanup(func() {
		if p.t.Failed() {
			output, _ := p.system.Try("kubectl", "logs", "--selector=app=function-runner", "--tail=40")
			p.t.Log(output.Stdout, output.Stderr)
		}
	})
	return p
}

// reconfigure replaces the runners with ones that have more flags.
func (p porch) reconfigure(replicas int32, flags ...string) {
	deployment := p.deployment()
	p.system.Update(deployment, func() {
		deployment.Spec.Replicas = &replicas
		container := &deployment.Spec.Template.Spec.Containers[0]
		container.Command = append(container.Command, flags...)
		container.ReadinessProbe.PeriodSeconds = 1
	})
}

func (p porch) deployment() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: p.system.Namespace, Name: "function-runner"}}
}

// runners waits until the Deployment has rolled out, and returns its pods.
func (p porch) runners() []corev1.Pod {
	p.t.Helper()
	p.system.AwaitRollout(p.deployment())
	var pods corev1.PodList
	p.system.Must(p.system.Client.List(p.system.Context(), &pods, client.InNamespace(p.system.Namespace)))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func runnerAt(pod corev1.Pod) krmRunner { return krmRunner(harness.At(&pod, 9445)) }

func (p porch) labels(runner krmRunner, image string) {
	p.t.Helper()
	mustHold(p.t, string(runner.succeeds(p.t, krmRequest{Image: image, Input: krmList("shop", "")}).Output), "managed-by: krm")
}

func (p porch) editTemplate(key, from, to string) {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: p.system.Namespace, Name: "kpt-function-eval-pod-template"}}
	p.system.Update(configMap, func() { configMap.Data[key] = strings.Replace(configMap.Data[key], from, to, 1) })
}

// pods returns those of the image whose repository has the given last part.
func (p porch) pods(repository string) []corev1.Pod {
	var pods corev1.PodList
	p.functions.Must(p.functions.Client.List(p.functions.Context(), &pods, client.InNamespace(p.functions.Namespace)))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, repository+"-") })
}

func (p porch) onlyPod(repository string, wanted func(*corev1.Pod) bool) *corev1.Pod {
	p.t.Helper()
	var pods []corev1.Pod
	p.functions.Eventually(repository+" has just the expected pod", func() error {
		pods = p.pods(repository)
		if len(pods) != 1 || !wanted(&pods[0]) {
			var uids []types.UID
			for _, pod := range pods {
				uids = append(uids, pod.UID)
			}
			return fmt.Errorf("it has %v", uids)
		}
		return nil
	})
	return &pods[0]
}

func (p porch) service(pod *corev1.Pod) *corev1.Service {
	p.t.Helper()
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Labels["fn.kpt.dev/image"]}}
	p.functions.Eventually("the function has a Service", func() error { return p.functions.Refresh(service) })
	return service
}

// trustRegistry lets the dev cluster's node pull from a registry without TLS, until the test ends.
func trustRegistry(t *testing.T, registry string) {
	dir := filepath.Join("/run/cluster/registries", registry)
	origintest.Write(t, dir, origintest.Files{"hosts.toml": fmt.Sprintf("[host.%q]\n", "http://"+registry)})
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
}
