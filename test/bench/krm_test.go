//go:build e2e

package bench

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/internal/rpc/evaluator"
	"simmer.dev/simmer/test/bench/internal/figures"
	"simmer.dev/simmer/test/internal/harness"
)

// BenchmarkKRMWarmCall compares medians. The two ways take turns, so that both meet the same noise.
func BenchmarkKRMWarmCall(b *testing.B) {
	h := harness.New(b)
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "simmer-krm"}}
	must(b, h.Refresh(service))
	conn, err := grpc.NewClient(net.JoinHostPort(service.Spec.ClusterIP, "9445"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(b, err)
	defer conn.Close()
	evaluate := func(b *testing.B, input []byte) []byte {
		response, err := evaluator.NewFunctionEvaluatorClient(conn).EvaluateFunction(b.Context(),
			&evaluator.EvaluateFunctionRequest{Image: os.Getenv("KRM_IMAGE"), ResourceList: input})
		must(b, err)
		return response.GetResourceList()
	}
	evaluate(b, resourceList(1))
	program := programInPod(h)

	for _, resources := range []int{1, 10, 100} {
		b.Run(fmt.Sprintf("resources=%d", resources), func(b *testing.B) {
			input := resourceList(resources)
			direct := func() []byte {
				cmd := exec.Command(program)
				cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &bytes.Buffer{}
				output, err := cmd.Output()
				must(b, err)
				return output
			}
			if !bytes.Equal(direct(), evaluate(b, input)) {
				b.Fatal("the runner's output is not the binary's")
			}
			awaitIdleCores(b)
			var directs, calls figures.Samples
			for range 300 {
				directs.Time(func() { direct() })
				calls.Time(func() { evaluate(b, input) })
			}
			record(b, figures.Figure{
				Measure: fmt.Sprintf("KRM warm call, %d resources, p50", resources), Unit: "ms", Samples: len(calls),
				Value: calls.Median(), Against: "the binary alone", Reference: directs.Median(), AtMost: 1.3,
			})
		})
	}
}

// programInPod returns the node's path to the very file that the function's pod runs. A copy would not
// do: how a file was written decides the size of its pages in the cache, and so how fast it starts.
func programInPod(h *harness.Harness) (path string) {
	h.Eventually("the function has one pod", func() error {
		var pods corev1.PodList
		h.Must(h.Client.List(h.Context(), &pods, client.InNamespace("simmer-krm")))
		ours := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, "krm-label-") })
		if len(ours) != 1 || !isReady(&ours[0]) {
			return fmt.Errorf("it has %d", len(ours))
		}
		path = fmt.Sprintf("/proc/%d/root/krm-label", h.PID(&ours[0], "function"))
		return nil
	})
	return path
}

func resourceList(deployments int) []byte {
	list := []byte("apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n")
	for i := range deployments {
		list = fmt.Appendf(list, `- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: shop-%d
  spec:
    replicas: 2 # one to a zone
    selector:
      matchLabels: {app: shop}
    template:
      metadata:
        labels: {app: shop}
      spec:
        containers:
        - name: shop
          image: registry.example/shop:1
          ports:
          - containerPort: 8080
`, i)
	}
	return list
}
