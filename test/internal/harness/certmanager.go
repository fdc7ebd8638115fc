package harness

import (
	"os/exec"
	"strings"
)

// RunCertManager gives the cluster cert-manager's kinds and controllers until the test ends.
// The Secrets of ClusterIssuers belong in the test's namespace. The test must not be parallel.
func (h *Harness) RunCertManager() {
	h.t.Helper()
	const kinds = "--filename=.dev/build/cert-manager"
	h.t.Cleanup(func() { h.Kubectl("delete", kinds) })
	h.Kubectl("apply", "--server-side", kinds)
	h.Kubectl("wait", "--for=condition=Established", kinds)

	var log strings.Builder
	controllers := exec.Command("certmanager", h.Namespace)
	controllers.Stderr = &log
	input, err := controllers.StdinPipe()
	h.Must(err)
	h.Must(controllers.Start())
	h.t.Cleanup(func() {
		input.Close()
		if err := controllers.Wait(); err != nil {
			h.t.Errorf("certmanager: %v", err)
		}
		if h.t.Failed() {
			h.t.Logf("the end of cert-manager's log:\n%s", log.String()[max(0, log.Len()-8000):])
		}
	})
}
