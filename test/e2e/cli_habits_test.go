//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"simmer.dev/simmer/test/internal/harness"
)

func TestCLIHasKubectlsHabits(t *testing.T) {
	t.Parallel()
	u := cliUser{harness.New(t), t}
	u.Simmer("env", "create", "idle", "--image", u.Image(harness.Python), "--runtime=python", "--replicas=0")
	u.Simmer("fn", "create", "habits", "--env=idle", "--code", u.returning("1"), "--wait=false")

	u.sees(u.Simmer("fn", "get", "-A", "-o", "wide"), `^NAMESPACE +NAME `, u.Namespace+` +habits +idle `)
	u.sees(u.Simmer("fn", "get", "habits", "-o", "json"), `"kind": "Function"`, `"environment": "idle"`)
	u.Simmer("trigger", "create", "yearly", "--function=habits", "--schedule=@yearly", "--wait=false")
	u.Eventually("describe lists the trigger", func() error {
		return holdsAll(u.Simmer("fn", "describe", "habits"), []string{"Triggers: NAME SOURCE", "yearly schedule @yearly"})
	})
	u.sees(u.fails(cliFailed, "fn", "describe", "habts"), `did you mean habits\?`)
	u.sees(u.fails(cliMisused, "fn", "lisst"), `did you mean list\?`)
	u.sees(u.Run("env", "simmer", "__complete", "fn", "invoke", "-n", u.Namespace, ""), "^habits\n:")
	u.sees(u.Run("env", "simmer", "__complete", "fn", "create", "-n", u.Namespace, "--env", ""), "^idle\n:")

	program, err := exec.LookPath("simmer")
	u.Must(err)
	plugins := t.TempDir()
	for _, name := range []string{"kubectl-simmer", "kubectl_complete-simmer"} {
		u.Must(os.Symlink(program, filepath.Join(plugins, name)))
	}
	path := "PATH=" + plugins + ":" + os.Getenv("PATH")
	u.sees(u.Run("env", path, "kubectl", "simmer", "fn", "list", "-n", u.Namespace, "-o", "name"), "^function.simmer.dev/habits\n$")
	u.sees(u.Run("env", path, "kubectl", "__complete", "simmer", "logs", "-n", u.Namespace, "ha"), "^habits\n")

	// script gives the command a terminal, without which there is no colour to turn off.
	for setting, coloured := range map[string]bool{"--unset=NO_COLOR": true, "NO_COLOR=1": false} {
		shown := u.Run("env", setting, "TERM=xterm", "script", "--quiet", "--command", "simmer fn lisst", os.DevNull)
		u.sees(shown, "unknown command")
		if strings.Contains(shown, "\x1b[") != coloured {
			t.Errorf("with %s the terminal got %q", setting, shown)
		}
	}

	// No node takes its pod, and a cluster autoscaler might yet add one, so the command goes on waiting.
	waited, _ := u.Try("simmer", "env", "create", "huge", "--image", u.Image(harness.Python), "--runtime=python", "--replicas=1",
		"--requests=cpu=9999", "--wait-timeout=5s") // It is meant to time out.
	u.sees(waited.Stderr, "Waiting for environment huge: ", "not ready within --wait-timeout")
}

func TestManifestsReachTheClusterHoweverSaved(t *testing.T) {
	t.Parallel()
	u := cliUser{harness.New(t), t}
	const (
		head  = "apiVersion: simmer.dev/v1alpha1\nkind: Route\n"
		clean = head + "metadata:\n  name: saved\nspec:\n  function: saved\n  path: /saved\n"
		json  = `{"apiVersion": "simmer.dev/v1alpha1", "kind": "Route", "metadata": {"name": "saved"}, "spec": {"function": "saved", "path": "/saved"}}`
	)
	for form, text := range map[string]string{
		"clean":           clean,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"empty documents": "---\n# none\n---\n" + clean + "---\n",
		"JSON":            json,
		"List":            "apiVersion: v1\nkind: List\nitems:\n- " + json + "\n",
		"anchors":         head + "metadata: {name: &name saved}\nspec: {function: *name, path: /saved}\n",
	} {
		injected := u.file("injected.yaml", u.Simmer("inject", "--strict", "-f", u.file("route.yaml", text)))
		got := u.Kubectl("create", "--dry-run=server", "-f", injected, "--output=jsonpath={.metadata.name} {.spec.function} {.spec.path}")
		if got != "saved saved /saved" {
			t.Errorf("%s: the cluster got %q", form, got)
		}
	}
	wrong := u.file("route.yaml", strings.Replace(clean, "path:", "pth:", 1))
	u.sees(u.fails(cliFailed, "inject", "--strict", "-f", wrong), `route\.yaml:7: Route saved: unknown field "spec\.pth"`)
}
