package operate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/internal/testutil/manualtest"
)

const printInstall = "install --registry registry.example/simmer --dry-run -o yaml"

func TestInstallRendersWhatHelmDoes(t *testing.T) {
	byName := func(text string) map[string]any {
		objects, err := manifest.Read(strings.NewReader(text), "manifests")
		if err != nil {
			t.Fatal(err)
		}
		found := map[string]any{}
		for _, obj := range objects {
			metadata := obj.Content["metadata"].(map[string]any)
			found[fmt.Sprint(obj.Content["kind"], "/", metadata["namespace"], "/", metadata["name"])] = obj.Content
		}
		return found
	}
	want := byName(manualtest.ReadFile(t, "manifests/install.yaml"))
	f := commandtest.New(t)
	t.Setenv("KUBECONFIG", f.Write("empty", ""))
	if diff := cmp.Diff(want, byName(f.Run(0, printInstall).Stdout)); diff != "" {
		t.Errorf("objects (-install.yaml +got):\n%s", diff)
	}
}

func TestInstallReadsValuesHoweverSaved(t *testing.T) {
	f := commandtest.New(t)
	want := f.Run(0, printInstall, "--set", "router.replicas=7,poolctl.replicas=7").Stdout
	if strings.Count(want, "replicas: 7") != 2 {
		t.Fatal("--set changed nothing")
	}
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeffrouter:\r\n  replicas: 7\r\npoolctl:\r\n  replicas: 7\r\n",
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split("router: {replicas: 7}\r\npoolctl: {replicas: 7}\r\n", ""), "\x00") + "\x00",
		"a directive":  "%YAML 1.1\n--- {router: {replicas: 7}, poolctl: {replicas: 7}}\n...\n",
		"documents":    "---\n# none\n---\nrouter: {replicas: 1}\npoolctl: {replicas: 7}\n---\nrouter: {replicas: 7}\n---\n",
		"JSON":         "{\n\t\"router\": {\"replicas\": 7},\n\t\"poolctl\": {\"replicas\": 7}\n}",
		"anchors":      "router: &many {replicas: 7}\npoolctl: {<<: *many}\n",
	} {
		if f.Run(0, printInstall, "-f", f.Write(name, text)).Stdout != want {
			t.Errorf("%s gives other manifests", name)
		}
	}
	f.Stdin = "router: {replicas: 1}\npoolctl: {replicas: 7}"
	if f.Run(0, printInstall, "--set=router.replicas=7", "-f", "-").Stdout != want {
		t.Error("--set does not win over a file")
	}
}

func TestInstallNamesAWrongValue(t *testing.T) {
	f := commandtest.New(t)
	f.Write("values.yaml", "logLevel: info\n---\nrouter:\n  replicsa: 3\n  service:\n    type: Balancer\n")
	f.Run(clierr.ExitFailure, printInstall+" -f values.yaml").Prints().Says(
		"at '/router': additional properties 'replicsa' not allowed", "at '/router/service/type': ")
	f.Run(clierr.ExitFailure, printInstall+" --set router.replicas=many").Prints().Says("at '/router/replicas': ")
	f.Run(clierr.ExitFailure, printInstall+" -f", f.Write("tab.yaml", "router:\n\treplicas: 3\n")).Prints().Says("Line 2 is indented with a tab")
	f.Run(clierr.ExitFailure, printInstall+" -f absent.yaml").Prints().Says("absent.yaml")
	f.Run(clierr.ExitFailure, printInstall+" -f", f.Write("twice.yaml", "logLevel: info\nlogLevel: debug\n")).Prints().Says("twice.yaml", "line 2")
}

func TestInstallRefusesWhatWouldSurprise(t *testing.T) {
	f := commandtest.New(t)
	f.Run(clierr.ExitUsage, "install --dry-run").Prints().Says("missing --registry")
	f.Run(clierr.ExitUsage, "install --registry https://a.example --dry-run").Prints().Says("takes no URL")
	f.Run(clierr.ExitUsage, "install --registry a.example -o yaml").Prints().Says("needs --dry-run=client")
	for _, line := range []string{"install --registry a.example", "uninstall"} {
		f.Run(clierr.ExitUsage, line+" -n platform").Prints().Says("--simmer-namespace platform")
	}
	if got := f.Run(0, printInstall+" --simmer-namespace platform --tag 7").Stdout; strings.Contains(got, "simmer-system") ||
		!strings.Contains(got, "registry.example/simmer/simmer-server:7") {
		t.Error("the manifests do not follow --simmer-namespace and --tag")
	}
}

func TestInstallMakesANamespaceThatAdmitsTheWebhookOnItsNodesNetwork(t *testing.T) {
	got := commandtest.New(t).Run(0, printInstall+" --set webhook.hostNetwork=true").Stdout
	if !strings.Contains(got, "pod-security.kubernetes.io/enforce: privileged") {
		t.Errorf("got the namespace %.200q, want it privileged", got)
	}
}
