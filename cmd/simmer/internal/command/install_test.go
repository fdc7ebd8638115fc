package command

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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
	f := newFixture(t)
	t.Setenv("KUBECONFIG", f.write("empty", ""))
	if diff := cmp.Diff(want, byName(f.run(0, printInstall).stdout)); diff != "" {
		t.Errorf("objects (-install.yaml +got):\n%s", diff)
	}
}

func TestInstallReadsValuesHoweverSaved(t *testing.T) {
	f := newFixture(t)
	want := f.run(0, printInstall, "--set", "router.replicas=7,poolctl.replicas=7").stdout
	if strings.Count(want, "replicas: 7") != 2 {
		t.Fatal("--set changed nothing")
	}
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeffrouter:\r\n  replicas: 7\r\npoolctl:\r\n  replicas: 7\r\n",
		"documents":    "---\n# none\n---\nrouter: {replicas: 1}\npoolctl: {replicas: 7}\n---\nrouter: {replicas: 7}\n---\n",
		"JSON":         "{\n\t\"router\": {\"replicas\": 7},\n\t\"poolctl\": {\"replicas\": 7}\n}",
		"anchors":      "router: &many {replicas: 7}\npoolctl: {<<: *many}\n",
	} {
		if f.run(0, printInstall, "-f", f.write(name, text)).stdout != want {
			t.Errorf("%s gives other manifests", name)
		}
	}
	f.stdin = "router: {replicas: 1}\npoolctl: {replicas: 7}"
	if f.run(0, printInstall, "--set=router.replicas=7", "-f", "-").stdout != want {
		t.Error("--set does not win over a file")
	}
}

func TestInstallNamesAWrongValueWithItsLine(t *testing.T) {
	f := newFixture(t)
	f.write("values.yaml", "logLevel: info\n---\nrouter:\n  replicsa: 3\n  service:\n    type: Balancer\n")
	f.run(exitFailure, printInstall+" -f values.yaml").prints().says(
		"values.yaml:4: router.replicsa: the chart has no such value", "values.yaml:6: router.service.type: ")
	f.run(exitFailure, printInstall+" --set router.replicas=many").prints().says("error: router.replicas: ")
	f.run(exitFailure, printInstall+" -f", f.write("tab.yaml", "router:\n\treplicas: 3\n")).prints().says("Line 2 is indented with a tab")
	f.run(exitFailure, printInstall+" -f absent.yaml").prints().says("absent.yaml")
	f.run(exitFailure, printInstall+" -f", f.write("twice.yaml", "logLevel: info\nlogLevel: debug\n")).prints().says("twice.yaml", "line 2")
}

func TestInstallRefusesWhatWouldSurprise(t *testing.T) {
	f := newFixture(t)
	f.run(exitUsage, "install --dry-run").prints().says("missing --registry")
	f.run(exitUsage, "install --registry https://a.example --dry-run").prints().says("takes no URL")
	f.run(exitUsage, "install --registry a.example -o yaml").prints().says("needs --dry-run=client")
	for _, line := range []string{"install --registry a.example", "uninstall"} {
		f.run(exitUsage, line+" -n platform").prints().says("--simmer-namespace platform")
	}
	if got := f.run(0, printInstall+" --simmer-namespace platform --tag 7").stdout; strings.Contains(got, "simmer-system") ||
		!strings.Contains(got, "registry.example/simmer/simmer-server:7") {
		t.Error("the manifests do not follow --simmer-namespace and --tag")
	}
}
