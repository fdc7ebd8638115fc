package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/google/go-cmp/cmp"
)

// PoliciesAlwaysEnforced reports whether the cluster's own network plugin enforces NetworkPolicies, as kind's does.
func PoliciesAlwaysEnforced() bool { return os.Getenv("SIMMER_POLICIES_ENFORCED") != "" }

// EnforcePolicies has the node enforce NetworkPolicies, from a moment after it returns
// until the test ends. That affects every pod, so the test must not be parallel.
func (h *Harness) EnforcePolicies() {
	h.t.Helper()
	if PoliciesAlwaysEnforced() {
		return
	}
	before := h.firewall()
	// A file, since a pipe would break if the test were killed, and stop netpol before it had cleaned up.
	log, err := os.Create(filepath.Join(h.t.TempDir(), "netpol.log"))
	h.Must(err)
	defer log.Close()
	netpol := exec.Command("netpol")
	netpol.Stderr = log
	input, err := netpol.StdinPipe()
	h.Must(err)
	h.Must(netpol.Start())
	h.t.Cleanup(func() {
		input.Close()
		if err := netpol.Wait(); err != nil {
			h.t.Errorf("netpol: %v", err)
		}
		if diff := cmp.Diff(before, h.firewall()); diff != "" {
			h.t.Errorf("the node's firewall has changed (-before +after):\n%s", diff)
		}
		if h.t.Failed() {
			h.t.Logf("netpol's log:\n%s", h.Run("tail", "--lines=40", log.Name()))
		}
	})
}

// serviceRules are kube-proxy's, and come and go with Services.
var serviceRules = regexp.MustCompile(`(?m)^-A KUBE-(EXTERNAL-SERVICES|SERVICES|NODEPORTS) .*\n`)

func (h *Harness) firewall() string {
	h.t.Helper()
	return serviceRules.ReplaceAllString(h.Run("iptables", "--list-rules"), "") + h.Run("ipset", "list", "-name")
}
