package harness

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	workerScript = "test/cluster/worker"
	// elsewhere is the taint that OnlyOn sets. poolctl would take a cordon for the start of a drain.
	elsewhere = "test.simmer.dev/elsewhere"
)

// A ClusterNode is one of the dev cluster's nodes. The first has the control plane and the tests; the others are workers.
type ClusterNode struct {
	Name string

	h      *Harness
	number int // 0 for the first node
}

// FirstNode returns the node that the test runs on.
func (h *Harness) FirstNode() *ClusterNode {
	h.t.Helper()
	name, err := os.Hostname()
	h.Must(err)
	return &ClusterNode{Name: name, h: h}
}

// NodeAddress returns the address at which pods reach a server that the test runs.
func (h *Harness) NodeAddress() string {
	h.t.Helper()
	node := h.FirstNode().object()
	h.Must(h.Refresh(node))
	return node.Status.Addresses[0].Address
}

// NodeOf returns the running node that has a pod. It does not need the API server.
func (h *Harness) NodeOf(pod *corev1.Pod) *ClusterNode {
	h.t.Helper()
	if first := h.FirstNode(); first.Name == pod.Spec.NodeName {
		return first
	}
	for _, node := range h.runningNodes() {
		if node.Name == pod.Spec.NodeName {
			return node
		}
	}
	h.t.Fatalf("the node %q of the pod %s is not running", pod.Spec.NodeName, pod.Name)
	return nil
}

func (h *Harness) runningNodes() []*ClusterNode {
	h.t.Helper()
	nodes := []*ClusterNode{h.FirstNode()}
	for line := range strings.Lines(h.Run(workerScript, "list")) {
		fields := strings.Fields(line)
		number, err := strconv.Atoi(fields[0])
		h.Must(err)
		nodes = append(nodes, &ClusterNode{Name: fields[1], h: h, number: number})
	}
	return nodes
}

// Workers returns count workers, at most three, that are ready for pods. The test must not be parallel.
// When it ends, those that it added are removed with their pods, the others run, and Simmer is Ready.
func (h *Harness) Workers(count int) []*ClusterNode {
	h.t.Helper()
	workers := make([]*ClusterNode, count)
	var found, added []*ClusterNode
	running := h.runningNodes()
	for i := range workers {
		if at := slices.IndexFunc(running, func(n *ClusterNode) bool { return n.number == i+1 }); at >= 0 {
			workers[i] = running[at]
			found = append(found, workers[i])
		} else {
			workers[i] = &ClusterNode{h: h, number: i + 1}
			added = append(added, workers[i])
		}
	}
	h.t.Cleanup(func() {
		h.describeFailure() // while the workers still have their pods
		h.each("remove", added)
		running := h.runningNodes()
		h.start(slices.DeleteFunc(found, func(n *ClusterNode) bool {
			return slices.ContainsFunc(running, func(other *ClusterNode) bool { return other.number == n.number })
		}))
		h.awaitRecovery()
	})
	h.start(added)
	return workers
}

func (h *Harness) start(workers []*ClusterNode) {
	h.t.Helper()
	for i, name := range h.each("start", workers) {
		workers[i].Name = name
		if enforcer != nil {
			workers[i].enforcePolicies()
		}
	}
}

// each gives all the workers a command at once, and returns what each printed.
func (h *Harness) each(verb string, workers []*ClusterNode) []string {
	h.t.Helper()
	printed, failures := make([]string, len(workers)), make([]error, len(workers))
	var commands sync.WaitGroup
	for i, worker := range workers {
		if worker.number == 0 {
			h.t.Fatalf("cannot %s the first node, which runs the test; use a worker", verb)
		}
		if verb == "kill" || verb == "remove" {
			shutdowns[worker.number]++
		}
		commands.Go(func() {
			output, err := h.Try(workerScript, verb, strconv.Itoa(worker.number))
			printed[i], failures[i] = strings.TrimSpace(output.Stdout), err
		})
	}
	commands.Wait()
	h.Must(errors.Join(failures...))
	return printed
}

// awaitRecovery waits until Simmer works as it did before it lost pods.
func (h *Harness) awaitRecovery() {
	h.t.Helper()
	var deployments appsv1.DeploymentList
	h.Must(h.Client.List(h.Context(), &deployments, client.InNamespace(SystemNamespace)))
	for _, d := range deployments.Items {
		// A Deployment's status may not know yet that pods have gone.
		h.Eventually(d.Name+" has all its pods", func() error {
			pods := slices.DeleteFunc(h.podsIn(SystemNamespace, d.Spec.Selector.MatchLabels), func(pod *corev1.Pod) bool { return !serving(pod) })
			if len(pods) < int(*d.Spec.Replicas) {
				return fmt.Errorf("%d are Ready", len(pods))
			}
			return nil
		})
		if c := Component(d.Spec.Template.Labels["app.kubernetes.io/component"]); *d.Spec.Replicas > 0 && slices.Contains([]Component{Poolctl, Builder, Triggers}, c) {
			h.LeaderOf(c)
		}
	}
}

// OnlyOn has new pods land only on the given nodes, until the next call or the end of the test.
// A node that is added later is not kept clear.
func (h *Harness) OnlyOn(nodes ...*ClusterNode) {
	h.t.Helper()
	h.t.Cleanup(func() { h.taint(func(string) bool { return false }) })
	h.taint(func(name string) bool {
		return !slices.ContainsFunc(nodes, func(n *ClusterNode) bool { return n.Name == name })
	})
}

func (h *Harness) taint(wanted func(node string) bool) {
	h.t.Helper()
	var nodes corev1.NodeList
	h.Must(h.Client.List(h.Context(), &nodes))
	for _, listed := range nodes.Items {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: listed.Name}}
		h.Update(node, func() {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == elsewhere })
			if wanted(node.Name) {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: elsewhere, Effect: corev1.TaintEffectNoSchedule})
			}
		})
	}
}

func (n *ClusterNode) object() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
}

func (n *ClusterNode) command(words ...string) []string {
	if n.number == 0 {
		return words
	}
	return slices.Concat([]string{workerScript, "run", strconv.Itoa(n.number)}, words)
}

// Try runs a program on the node, which must not be frozen.
func (n *ClusterNode) Try(command ...string) (Output, error) {
	words := n.command(command...)
	return n.h.Try(words[0], words[1:]...)
}

// Run is Try for a program that must succeed. It returns the standard output.
func (n *ClusterNode) Run(command ...string) string {
	n.h.t.Helper()
	output, err := n.Try(command...)
	n.h.Must(err)
	return output.Stdout
}
