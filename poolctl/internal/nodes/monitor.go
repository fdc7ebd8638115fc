// Package nodes gathers the evidence by which package liveness judges nodes, and deletes
// Simmer's own replicas from the nodes that are lost.
package nodes

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/kube/informer"
	"simmer.dev/simmer/internal/x/pause"
	"simmer.dev/simmer/poolctl/internal/liveness"
)

const (
	poolctlComponent = "poolctl"

	requestTimeout = 3 * time.Second
	// In a partition every node is quiet, and that many reads at once would delay the renewal of poolctl's own lease.
	maxLeaseReads = 8
)

// A Monitor is a manager.Runnable. A standby runs one too, for the nodes of Simmer's own pods,
// so that it need not start afresh when it takes over from a leader whose node was lost.
type Monitor struct {
	Cache  cache.Informers
	Client kubernetes.Interface
	Events events.EventRecorder
	// Namespace is where Simmer is installed.
	Namespace string
	// Elected is closed when this process leads, and PingFetcher can work.
	Elected     <-chan struct{}
	PingFetcher func(ctx context.Context, pod types.UID) error
	// Knock is how a standby, which has no connection to any fetcher, pings one.
	Knock func(ctx context.Context, address string) error
	// Transport reaches Simmer's own pods. It must take no proxy, which would answer for a lost node.
	Transport http.RoundTripper
	// Changed is called with each new verdict, one call at a time.
	Changed func(node string, status liveness.Status)

	leaseReads chan struct{}

	mu   sync.Mutex // guards the fields below, and is taken before the engine's lock
	pods map[types.UID]*pod
	// readyNodes lacks a node that has been deleted, too.
	readyNodes map[string]bool
	// responders has, for each node, the pod that answered last.
	responders map[string]*pod
	detector   liveness.Detector
	statuses   map[string]liveness.Status
	// published is closed when statuses is next set. It is nil while nobody waits for that.
	published chan struct{}
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*Monitor) NeedLeaderElection() bool { return false }

// Start monitors until ctx ends.
func (m *Monitor) Start(ctx context.Context) error {
	m.init()
	if err := informer.Follow(ctx, m.Cache, &corev1.Node{}, m.setNode, m.removeNode); err != nil {
		return err
	}
	if err := informer.Follow(ctx, m.Cache, &corev1.Pod{}, m.setPod, m.removePod); err != nil {
		return err
	}
	m.run(ctx)
	return nil
}

func (m *Monitor) init() {
	m.leaseReads = make(chan struct{}, maxLeaseReads)
	m.pods, m.readyNodes, m.responders = map[types.UID]*pod{}, map[string]bool{}, map[string]*pod{}
}

func (m *Monitor) run(ctx context.Context) {
	for ctx.Err() == nil {
		m.round(ctx)
		pause.For(ctx, liveness.Round)
	}
}

func (m *Monitor) leading() bool {
	select {
	case <-m.Elected:
		return true
	default:
		return false
	}
}

func (m *Monitor) round(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	leading := m.leading()
	nodes, pods := map[string]liveness.Node{}, map[string][]*pod{}
	hasComponent := map[string]bool{}
	for _, p := range m.pods {
		if p.component != "" {
			hasComponent[p.node] = true
		}
	}
	for _, p := range m.pods {
		if leading || hasComponent[p.node] {
			nodes[p.node] = liveness.Node{HasReadyPod: p.ready || nodes[p.node].HasReadyPod, NotReady: !m.readyNodes[p.node]}
			pods[p.node] = append(pods[p.node], p)
		}
	}
	maps.DeleteFunc(m.responders, func(node string, _ *pod) bool { return pods[node] == nil })
	for _, read := range m.detector.Advance(nodes) {
		go m.readLease(ctx, read)
	}
	for node, pods := range pods {
		go m.pingNode(ctx, m.responders[node], pods)
	}
	m.publish(ctx)
}

func (m *Monitor) readLease(ctx context.Context, read liveness.Read) {
	m.leaseReads <- struct{}{}
	defer func() { <-m.leaseReads }()
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var found liveness.Lease
	if lease, err := m.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(limited, read.Node, metav1.GetOptions{}); err != nil {
		log.FromContext(ctx).V(1).Info("Cannot read a node's Lease", "node", read.Node, "cause", err.Error())
	} else if seconds := ptr.Deref(lease.Spec.LeaseDurationSeconds, 0); seconds > 0 {
		found = liveness.Lease{Version: lease.ResourceVersion, Duration: time.Duration(seconds) * time.Second}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if changed := m.detector.LeaseRead(read, found); changed {
		m.publish(ctx)
	}
}

// publish acts on the detector's verdicts. The caller holds mu.
func (m *Monitor) publish(ctx context.Context) {
	before := m.statuses
	m.statuses = m.detector.Statuses()
	if m.published != nil {
		close(m.published)
		m.published = nil
	}
	for node := range before {
		if _, watched := m.statuses[node]; !watched {
			m.Changed(node, liveness.Status{})
		}
	}
	anyLost := false
	for node, status := range m.statuses {
		anyLost = anyLost || status.State == liveness.Lost
		if status != before[node] {
			m.Changed(node, status)
			logChange(ctx, node, before[node].State, status.State)
		}
	}
	if anyLost && m.leading() {
		m.evictReplicas(ctx)
	}
}

// SilentBesidePoolctl returns the pools' pods that share a silent node with a replica of poolctl,
// and a channel that is closed when it is worth asking again.
func (m *Monitor) SilentBesidePoolctl() (pods []string, next <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.published == nil {
		m.published = make(chan struct{})
	}
	silent := map[string]bool{}
	for _, p := range m.pods {
		if p.component == poolctlComponent && m.statuses[p.node].State >= liveness.Silent {
			silent[p.node] = true
		}
	}
	for uid, p := range m.pods {
		if p.component == "" && silent[p.node] {
			pods = append(pods, string(uid))
		}
	}
	return pods, m.published
}

func logChange(ctx context.Context, node string, from, to liveness.State) {
	logger := log.FromContext(ctx).WithValues("node", node)
	switch {
	case from == to:
	case to == liveness.Lost:
		logger.Info("A node is lost: its pods do not answer, and its Lease is not renewed")
	case to == liveness.Silent:
		logger.Info("A node's pods do not answer")
	case from >= liveness.Silent && to == liveness.Up:
		logger.Info("A node is back")
	}
}

// evictReplicas needs mu to be held.
func (m *Monitor) evictReplicas(ctx context.Context) {
	var replicas []liveness.Replica
	byName := map[string]*pod{}
	for _, p := range m.pods {
		if p.component != "" && p.ready && !p.evicting {
			replicas = append(replicas, liveness.Replica{Name: p.object.Name, Component: p.component, Node: p.node})
			byName[p.object.Name] = p
		}
	}
	for _, replica := range liveness.Evictable(replicas, m.statuses) {
		p := byName[replica.Name]
		p.evicting = true
		go m.evict(ctx, p, p.object)
	}
}

// evict deletes, since an eviction would wait for a budget that counts the pod as healthy.
func (m *Monitor) evict(ctx context.Context, p *pod, object *corev1.Pod) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	logger := log.FromContext(ctx).WithValues("pod", object.Name, "node", p.node)
	err := m.Client.CoreV1().Pods(m.Namespace).Delete(limited, object.Name, *metav1.NewPreconditionDeleteOptions(string(object.UID)))
	if err != nil {
		logger.Error(err, "Cannot delete a replica on a lost node")
		m.mu.Lock()
		defer m.mu.Unlock()
		p.evicting = false
		return
	}
	logger.Info("Deleted a replica on a lost node")
	m.Events.Eventf(object, nil, corev1.EventTypeWarning, string(api.ReasonNodeLost), "Delete",
		"This pod is deleted, so that its Service stops sending to it: node %s is lost", p.node)
}
