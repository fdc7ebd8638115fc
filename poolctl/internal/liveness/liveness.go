// Package liveness decides whether a node is lost, well before Kubernetes does. It does no
// I/O and reads no clock.
//
// It needs two witnesses. That a node's pods do not answer may be the observer's trouble, and
// a Lease that is not renewed may be the kubelet's alone. Time is counted in rounds of pings,
// so an observer that is held up counts nothing against anyone.
package liveness

import (
	"math"
	"time"
)

// Round is the least time from one round to the next.
const Round = time.Second

// These are counted in rounds.
const (
	suspectAfter = 2
	// With a router's probe, this ends the calls on a frozen node within 10 s.
	silentAfter = 7
	// A kubelet that restarts is not Ready for a moment.
	notReadyAfter = 3
)

// A State is what is known of a node's life. Later ones are worse.
type State int

const (
	// Unknown is a node that has yet to give a sign, and may have no pod that could.
	Unknown State = iota
	// Up is a node whose pods answer, or whose Lease is renewed although they do not.
	Up
	// Suspect is a node whose pods have just stopped answering.
	Suspect
	// Silent is a node that is probably lost. That is too little to delete a pod that has loaded.
	Silent
	// Lost is a node whose pods may be deleted.
	Lost
)

// Status is the verdict on a node.
type Status struct {
	State State
	// NotReady is true if Kubernetes has given up on the node, while most others are well.
	NotReady bool
}

// A Node is what the API server says of a node that has pods of interest.
type Node struct {
	// HasReadyPod is true if one of them should answer.
	HasReadyPod bool
	NotReady    bool
}

// A Lease is what a read found of a node's Lease. It is zero if the read failed.
type Lease struct {
	// Version changes with each renewal.
	Version  string
	Duration time.Duration
}

// A Read asks for a node's Lease, from the API server and not from a cache.
type Read struct {
	Node  string
	of    *node
	round int
}

// A Detector judges nodes. Its zero value knows none. It is not safe for concurrent use.
type Detector struct {
	round int
	nodes map[string]*node
}

type node struct {
	// quietSince is the round of its last answer, or else the one in which it became known.
	quietSince int
	// answered is true if it had a pod that answered, and should still have one.
	answered bool
	// notReadyFor counts the rounds in which Kubernetes has said so.
	notReadyFor int
	reading     bool
	lease       leaseHistory
}

// A leaseHistory is what has been seen of a Lease since its node last answered.
type leaseHistory struct {
	version string
	// The version was there in round from, and still in round until.
	from, until int
	// overdueAfter is how many rounds a live kubelet never lets pass.
	overdueAfter int
	renewed      bool
}

func (l leaseHistory) overdue() bool { return l.version != "" && l.until-l.from >= l.overdueAfter }

// Advance begins a round, in which the caller pings the pods of these nodes. It forgets all
// other nodes. Each of the reads that it returns must be answered with LeaseRead.
func (d *Detector) Advance(nodes map[string]Node) (reads []Read) {
	d.round++
	known := d.nodes
	d.nodes = make(map[string]*node, len(nodes))
	for name, facts := range nodes {
		n := known[name]
		if n == nil {
			n = &node{quietSince: d.round}
		}
		d.nodes[name] = n
		if !facts.HasReadyPod && d.quietFor(n) >= suspectAfter {
			n.answered = false
		}
		if facts.NotReady {
			n.notReadyFor++
		} else {
			n.notReadyFor = 0
		}
		if n.notReady() {
			// Kubernetes watches the Lease, and will say when it is renewed.
			n.lease = leaseHistory{}
		} else if d.needsLease(n) {
			n.reading = true
			reads = append(reads, Read{name, n, d.round})
		}
	}
	return reads
}

func (n *node) notReady() bool { return n.notReadyFor >= notReadyAfter }

func (d *Detector) quietFor(n *node) int { return d.round - n.quietSince }

// needsLease spares the API server: a node that is alive but out of reach costs a read for each renewal.
func (d *Detector) needsLease(n *node) bool {
	switch {
	case n.reading || d.quietFor(n) < suspectAfter:
		return false
	case n.lease.renewed:
		return d.round-n.lease.from >= n.lease.overdueAfter
	default:
		return n.lease.version == "" || d.quietFor(n) >= silentAfter
	}
}

// Answered says that a program on a node has answered.
func (d *Detector) Answered(name string) {
	if n := d.nodes[name]; n != nil {
		n.quietSince, n.answered, n.lease = d.round, true, leaseHistory{}
	}
}

// LeaseRead gives the outcome of a read, and reports whether Statuses may have changed.
func (d *Detector) LeaseRead(read Read, lease Lease) (changed bool) {
	n := read.of
	before := d.state(n)
	n.reading = false
	switch seen := &n.lease; {
	case n.quietSince >= read.round:
		// It has answered meanwhile.
	case lease.Version == "":
		// Whatever kept us from the API server may have kept the kubelet from it too.
		*seen = leaseHistory{}
	case lease.Version == seen.version:
		seen.until = read.round
	default:
		// A kubelet renews after a quarter of the duration, with up to 4% of jitter.
		period := lease.Duration.Seconds() / 4 * 1.04
		*seen = leaseHistory{
			version: lease.Version, from: d.round, until: d.round, renewed: seen.version != "",
			overdueAfter: int(math.Ceil(period/Round.Seconds())) + 1,
		}
	}
	return d.state(n) != before
}

// Statuses returns the verdict on each node of this round.
func (d *Detector) Statuses() map[string]Status {
	statuses := make(map[string]Status, len(d.nodes))
	troubled := 0
	for name, n := range d.nodes {
		status := Status{d.state(n), n.notReady()}
		if status.State >= Suspect || status.NotReady || n.answered && n.lease.renewed {
			troubled++
		}
		statuses[name] = status
	}
	if 2*troubled <= len(statuses) {
		return statuses
	}
	// When most nodes seem to have failed, it is likelier that we are on the wrong side of
	// a partition. Then each verdict takes the evidence of the next, and the last takes Kubernetes' word.
	for name, status := range statuses {
		if status.State >= Silent && !status.NotReady {
			status.State--
		}
		statuses[name] = Status{State: status.State}
	}
	return statuses
}

func (d *Detector) state(n *node) State {
	quiet := d.quietFor(n)
	switch {
	case n.lease.overdue() || n.notReady() && quiet >= silentAfter:
		return Lost
	case n.lease.renewed || n.answered && quiet < suspectAfter:
		return Up
	case !n.answered:
		return Unknown
	case n.lease.version != "" && n.lease.until-n.quietSince >= silentAfter:
		return Silent
	default:
		return Suspect
	}
}
