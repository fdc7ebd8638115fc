package harness

import "strings"

// shutdowns counts how often each worker has lost power. Only tests that run alone change it.
var shutdowns = map[int]int{}

// Kill cuts a worker's power. No peer hears that a connection has ended.
func (n *ClusterNode) Kill() {
	n.h.t.Helper()
	n.do("kill")
}

// Start boots a worker that was killed, and waits until it is Ready.
func (n *ClusterNode) Start() {
	n.h.t.Helper()
	n.h.start([]*ClusterNode{n})
}

// Freeze stops a worker's processes until Thaw or the end of the test. Its kernel still accepts connections.
func (n *ClusterNode) Freeze() {
	n.h.t.Helper()
	n.do("freeze")
	n.undo(n.Thaw)
}

// Thaw ends Freeze.
func (n *ClusterNode) Thaw() {
	n.h.t.Helper()
	n.do("thaw")
}

// Cut unplugs a worker from the network until Join or the end of the test. It goes on running.
func (n *ClusterNode) Cut() {
	n.h.t.Helper()
	n.do("cut")
	n.undo(n.Join)
}

// Join ends Cut.
func (n *ClusterNode) Join() {
	n.h.t.Helper()
	n.do("join")
}

// Starve leaves all of a worker's processes a tenth of a core, which busy loops fight them for,
// until feed is called, five minutes have passed, or the test ends.
func (n *ClusterNode) Starve() (feed func()) {
	n.h.t.Helper()
	n.do("starve")
	return n.undo(func() { n.do("feed") })
}

// PauseKubelet stops the kubelet, and so the node's Lease, until resume is called or the test ends. Pods go on serving.
func (n *ClusterNode) PauseKubelet() (resume func()) {
	n.h.t.Helper()
	return n.pause("kubelet")
}

func (n *ClusterNode) pause(program string) (resume func()) {
	n.h.t.Helper()
	// The first node sees its workers' processes too, but they have other networks.
	pid := strings.TrimSpace(n.Run("pgrep", "--ns", "1", "--nslist", "net", "--exact", program))
	n.Run("kill", "-STOP", pid)
	return n.undo(func() { n.Run("kill", "-CONT", pid) })
}

func (n *ClusterNode) do(verb string) {
	n.h.t.Helper()
	n.h.each(verb, []*ClusterNode{n})
}

// undo is the harness's, for a change that a loss of power undoes as well.
func (n *ClusterNode) undo(f func()) func() {
	before := shutdowns[n.number]
	return n.h.undo(func() {
		if shutdowns[n.number] == before {
			f()
		}
	})
}
