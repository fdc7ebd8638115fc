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

// enforcer is the harness whose test has policies enforced, if there is one.
var enforcer *Harness

// EnforcePolicies has every node enforce NetworkPolicies, also one that starts later, from a moment
// after it returns until the test ends. That affects every pod, so the test must not be parallel.
func (h *Harness) EnforcePolicies() {
	h.t.Helper()
	if PoliciesAlwaysEnforced() {
		return
	}
	enforcer = h
	h.t.Cleanup(func() { enforcer = nil })
	for _, node := range h.runningNodes() {
		node.enforcePolicies()
	}
}

func (n *ClusterNode) enforcePolicies() {
	h := n.h
	h.t.Helper()
	before := n.firewall()
	// A file, since a pipe would break if the test were killed, and stop netpol before it had cleaned up.
	log, err := os.Create(filepath.Join(h.t.TempDir(), "netpol.log"))
	h.Must(err)
	defer log.Close()
	// Without a shell between them, nsenter would stop for good when PausePolicies stops its child.
	words := n.command("sh", "-c", "netpol; exit")
	netpol := exec.Command(words[0], words[1:]...)
	netpol.Dir, netpol.Stderr = repositoryRoot, log
	input, err := netpol.StdinPipe()
	h.Must(err)
	h.Must(netpol.Start())
	h.t.Cleanup(func() {
		_ = netpol.Wait() // It has been waited for, unless its node was killed.
		if h.t.Failed() {
			h.t.Logf("netpol's log on %s:\n%s", n.Name, h.Run("tail", "--lines=40", log.Name()))
		}
	})
	n.undo(func() {
		input.Close()
		if err := netpol.Wait(); err != nil {
			h.t.Errorf("netpol on %s: %v", n.Name, err)
		}
		if diff := cmp.Diff(before, n.firewall()); diff != "" {
			h.t.Errorf("the firewall of %s has changed (-before +after):\n%s", n.Name, diff)
		}
	})
}

// PausePolicies stops the node's NetworkPolicy controller, so that rules arrive only once resume is called or the test ends.
func (n *ClusterNode) PausePolicies() (resume func()) {
	n.h.t.Helper()
	if PoliciesAlwaysEnforced() {
		return n.pause("kindnetd")
	}
	if enforcer == nil {
		n.h.t.Fatal("no policies are enforced; call EnforcePolicies first")
	}
	// It adds this chain in its first pass.
	n.h.Eventually(n.Name+" enforces policies", func() error {
		_, err := n.Try("iptables", "--wait", "--list-rules", "KUBE-NWPLCY-DEFAULT")
		return err
	})
	return n.pause("netpol")
}

// serviceRules are kube-proxy's, and come and go with Services.
var serviceRules = regexp.MustCompile(`(?m)^-A KUBE-(EXTERNAL-SERVICES|SERVICES|NODEPORTS) .*\n`)

func (n *ClusterNode) firewall() string {
	n.h.t.Helper()
	return serviceRules.ReplaceAllString(n.Run("iptables", "--list-rules"), "") + n.Run("ipset", "list", "-name")
}
