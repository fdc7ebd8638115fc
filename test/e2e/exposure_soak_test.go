//go:build e2e && soak

package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/test/internal/harness"
)

// Traefik listens here, on the node. The Gateway names the same port.
const traefikAddress = "127.0.0.1:18080"

func TestSoakChartExposesTheRouter(t *testing.T) {
	h := harness.New(t)
	h.Pool("pool", harness.Node, 1)
	h.Function("echo", "pool", harness.Files{"echo.js": echoRequest})
	path := h.Route("echo").Spec.Path

	module := strings.TrimSpace(h.Run("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api"))
	definitions := filepath.Join(module, "config/crd/standard")
	applyUntilTheEnd(t, h, definitions)
	h.Eventually("the Gateway API is served", func() error {
		_, err := h.Try("kubectl", "get", "gatewayclasses,gateways,httproutes")
		return err
	})
	applyUntilTheEnd(t, h, "test/e2e/testdata/traefik.yaml")
	h.StartCommand(exec.Command("traefik", "--entrypoints.web.address="+traefikAddress,
		"--providers.kubernetesingress", "--providers.kubernetesgateway", "--global.checknewversion=false", "--global.sendanonymoususage=false"))

	const balancer = "198.51.100.3"
	h.Upgrade("router.service.type=LoadBalancer", "router.service.externalTrafficPolicy=Local", "router.service.loadBalancerSourceRanges={198.51.100.0/24}",
		"router.ingress.enabled=true", "router.ingress.className=traefik", "router.ingress.hosts={ingress.test}",
		"router.gateway.parentRefs[0].name=public", "router.gateway.parentRefs[0].namespace="+h.Namespace, "router.gateway.hostnames={gateway.test}")

	// The test plays a cloud, which gives the Service an address. kube-proxy does the rest.
	addNodeAddress(t, h, balancer)
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "simmer-router"}}
	h.Must(h.Refresh(service))
	before := service.DeepCopy()
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: balancer}}
	h.Must(h.Client.Status().Patch(h.Context(), service, client.MergeFrom(before)))

	for host, endpoint := range map[string]harness.Endpoint{"balancer.test": balancer + ":80", "ingress.test": traefikAddress, "gateway.test": traefikAddress} {
		var got harness.Response
		h.Eventually(host+" leads to the router", func() (err error) {
			got, err = endpoint.Do(h.Context(), harness.Request{Host: host, Path: path + "?q=1"})
			if err == nil && got.Status != http.StatusOK {
				return fmt.Errorf("got %s", got)
			}
			return err
		})
		if seen := echo(t, got); seen.Headers["host"] != host || !strings.HasSuffix(seen.URL, "?q=1") {
			t.Errorf("through %s, the function sees %+v", host, seen)
		}
	}
	if got, err := harness.Endpoint(traefikAddress).Do(h.Context(), harness.Request{Host: "other.test", Path: path}); err != nil || got.Status != http.StatusNotFound {
		t.Errorf("a host that the values do not name got %s, %v", got, err)
	}
}

func applyUntilTheEnd(t *testing.T, h *harness.Harness, manifests string) {
	t.Cleanup(func() { h.Kubectl("delete", "--ignore-not-found", "--filename", manifests) })
	h.Kubectl("apply", "--server-side", "--filename", manifests)
}
