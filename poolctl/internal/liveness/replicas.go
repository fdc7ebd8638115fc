package liveness

import "slices"

// A Replica is a Ready pod of one of Simmer's own components.
type Replica struct {
	Name, Component, Node string
}

// Evictable returns the replicas to delete, so that their Services stop sending to a lost node.
// A component keeps them all unless it has another on a node that is up.
func Evictable(replicas []Replica, nodes map[string]Status) (evictable []Replica) {
	for _, r := range replicas {
		takesOver := func(other Replica) bool { return other.Component == r.Component && nodes[other.Node].State == Up }
		if nodes[r.Node].State == Lost && slices.ContainsFunc(replicas, takesOver) {
			evictable = append(evictable, r)
		}
	}
	return evictable
}
