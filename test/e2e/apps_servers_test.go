//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/test/internal/harness"
)

// runInImage starts simmer run in a pod that has the image's programs and the node's loopback.
func runInImage(h *harness.Harness, image, dir, prefix string) harness.Endpoint {
	simmer, err := exec.LookPath("simmer")
	h.Must(err)
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		HostNetwork: true, TerminationGracePeriodSeconds: new(int64(0)),
		Containers: []corev1.Container{{
			Name: "run", Image: image, Command: []string{"/simmer", "run", "/project", "--port", "0", "--prefix", prefix},
			VolumeMounts: []corev1.VolumeMount{{Name: "simmer", MountPath: "/simmer"}, {Name: "project", MountPath: "/project"}},
		}},
		Volumes: []corev1.Volume{
			{Name: "simmer", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: simmer}}},
			{Name: "project", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dir}}},
		},
	}}
	pod.GenerateName = "run-"
	h.Create(pod)
	return h.AwaitLocalEndpoint(func() string {
		output, _ := h.Try("kubectl", "logs", pod.Name) // It fails until the pod has started.
		return output.Stdout + output.Stderr
	})
}

func TestServersInOtherLanguagesRunUnchanged(t *testing.T) {
	testServers(t, map[string]string{
		"sinatra": "ruby app.rb -p $PORT, with the interface server",
		"php-cgi": "index.php, with the interface function, because it is PHP, which php-cgi runs once for each call",
	})
}

// testServers takes the names of folders in test/apps/servers, and what should be chosen in each.
func testServers(t *testing.T, projects map[string]string) {
	t.Parallel()
	h := harness.New(t, func(n *corev1.Namespace) { n.Labels = nil }) // For runInImage.
	image := os.Getenv("SERVERS_IMAGE")
	h.Simmer("env", "create", "servers", "--image", image, "--runtime", "exec", "--replicas", "1")
	for name, chosen := range projects {
		t.Run(name, func(t *testing.T) {
			h := h.For(t)
			dir, err := filepath.Abs(filepath.Join("../apps/servers", name))
			h.Must(err)
			prefix := h.Path(name)
			h.Simmer("function", "create", name, "--env", "servers", "--code", dir, "--prefix", prefix)
			mustHold(t, h.Simmer("function", "describe", name), chosen)
			for _, at := range []harness.Endpoint{h.Service(), runInImage(h, image, dir, prefix)} {
				got, err := at.Do(t.Context(), harness.Request{
					Method: http.MethodPost, Path: prefix + "/greet?mark=%21", Body: "name=Zo%C3%AB",
					Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, Host: "localhost",
				})
				h.Must(err)
				wantAnswer(t, got, http.StatusCreated, "Hello, Zoë! "+prefix)
				if name == "sinatra" { // It knows nothing of the prefix, and redirects to whole URLs.
					got, err := at.Do(t.Context(), harness.Request{Path: prefix + "/old", Host: "localhost"})
					h.Must(err)
					if location := got.Header.Get("Location"); location != "http://localhost"+prefix+"/greet" {
						t.Errorf("%s redirects to %q", at, location)
					}
				}
			}
		})
	}
}

func TestInterpretersPoolsRunCommandsAndReapOrphans(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Pool("python", harness.Python, 1)
	h.Pool("node", harness.Node, 1)

	// Each leaves ten orphans that soon exit, or counts the container's zombies.
	for environment, source := range map[string]harness.Files{
		"python": {"main.py": `import glob, os, subprocess, sys
def main(context):
    for _ in range(10 * ("fork" in context.query)):
        subprocess.run([sys.executable, "-S", "-c", "import os; os.fork() or open(f'orphan{os.getpid()}', 'w')"])
    return f"{len(glob.glob('orphan*'))} orphans, {len(glob.glob('/proc/[0-9]*'))} processes"
`},
		"node": {"index.js": `const fs = require("fs");
module.exports = async ({ request }) => {
  for (let i = 0; "fork" in request.query && i < 10; i++) require("child_process").execSync(":>orphan" + i + " &");
  const count = (folder, pattern) => fs.readdirSync(folder).filter((name) => pattern.test(name)).length;
  return count(".", /^orphan/) + " orphans, " + count("/proc", /^\d+$/) + " processes";
};
`},
	} {
		path := publish(h, environment, environment, "", source)
		h.Get(path + "?fork")
		h.Eventually("only the supervisor and the loader are left in "+environment, func() error {
			if got := h.Get(path); got != "10 orphans, 2 processes" {
				return fmt.Errorf("there are %s", got)
			}
			return nil
		})
	}

	h.Simmer("function", "create", "files", "--env", "python", "--command", "python3 -m http.server --directory /usr/lib $PORT", "--prefix", h.Path("files"))
	mustHold(t, h.Get(h.Path("files/os-release")), "NAME=")
	mustHold(t, h.Simmer("function", "describe", "files"), "none", "because spec.command is set")
	h.Simmer("function", "update", "files", "--command", "python3 -m http.server --directory /usr $PORT")
	mustHold(t, h.Get(h.Path("files/lib/os-release")), "NAME=")
	h.Simmer("function", "rollback", "files")
	mustHold(t, h.Get(h.Path("files/os-release")), "NAME=")

	_, err := h.Try("simmer", "function", "create", "fixed", "--env", "python", "--command", "python3 -m http.server 8000", "--load-timeout", "5s")
	if err == nil || !strings.Contains(err.Error(), string(api.ReasonLoadTimeout)) || !strings.Contains(err.Error(), "variable PORT=8000") {
		t.Errorf("a server on a port of its own: got %v, want a timeout with the remedy", err)
	}
	h.Simmer("function", "update", "fixed", "--set-env", "PORT=8000")
}
