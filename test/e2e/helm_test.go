//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

// saveValues returns a file with the dev cluster's values, with which to put its Simmer back.
func saveValues(t *testing.T, h *harness.Harness) string {
	file := filepath.Join(t.TempDir(), "values.yaml")
	h.Must(os.WriteFile(file, []byte(h.Helm("get", "values", "simmer", "--output=yaml")), 0o600))
	return file
}

// installSimmer installs or upgrades, and waits until the old pods are gone and the new ones work.
func installSimmer(h *harness.Harness, values string, settings ...string) {
	awaitNamespacesDeleted(h)
	h.Helm("upgrade", "--install", "simmer", "manifests/chart", "--force-conflicts", "--values", values, "--set", strings.Join(settings, ","))
	h.Kubectl("rollout", "status", "deployment", "--namespace", harness.SystemNamespace)
	h.Eventually("no old pod is left", func() error {
		var pods corev1.PodList
		err := h.Client.List(h.Context(), &pods, client.InNamespace(harness.SystemNamespace))
		if i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }); i >= 0 {
			return fmt.Errorf("%s is still stopping", pods.Items[i].Name)
		}
		return err
	})
	h.Eventually("the webhook answers", func() error {
		return errors.Join(tryInjection(h, h.NewPool("probe", harness.Python, 0)), h.Client.Create(h.Context(), h.NewRoute("probe"), client.DryRunAll))
	})
	h.Eventually("the router answers", func() error {
		_, err := h.Service().Do(h.Context(), harness.Request{Path: h.Path("probe")})
		return err
	})
	h.Leader()
}

func awaitNamespacesDeleted(h *harness.Harness) {
	h.Eventually("an uninstall has finished deleting the chart's namespaces", func() error {
		if namespaces := h.Kubectl("get", "namespaces", "--selector=app.kubernetes.io/name=simmer"); strings.Contains(namespaces, "Terminating") {
			return errors.New(namespaces)
		}
		return nil
	})
}

// uninstallSimmer waits until nothing is left that runs, has rights or stops a pod.
// served is the flag that has kubectl look where the install claimed pods.
func uninstallSimmer(h *harness.Harness, served string) {
	h.Helm("uninstall", "simmer")
	awaitNoSimmer(h, served)
}

func awaitNoSimmer(h *harness.Harness, served string) {
	h.Eventually("no claimed pod, and nothing of Simmer's own, is left", func() error {
		left := h.Kubectl("get", "pods", served, "--selector", api.LabelFunction, "--output=name") + h.Kubectl("get",
			"mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,clusterroles,clusterrolebindings,"+
				"roles,rolebindings,serviceaccounts,networkpolicies,services,jobs,pods",
			"--all-namespaces", "--selector=app.kubernetes.io/name=simmer", "--output=name")
		if left != "" {
			return fmt.Errorf("there is still:\n%s", left)
		}
		return nil
	})
	h.Must(h.Client.Create(h.Context(), barePod(h.NewPool("python", harness.Python, 0)), client.DryRunAll))
}
