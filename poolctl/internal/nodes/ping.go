package nodes

import (
	"context"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/internal/spec/pooltemplate"
	"simmer.dev/simmer/poolctl/internal/pods"
)

const (
	// headStart is how long a node's usual pod has to answer, before all are asked.
	headStart = 250 * time.Millisecond
	// A late answer counts like any other, for a slow node is not a lost one.
	pingTimeout = 10 * time.Second
)

// pingNode costs one ping while all is well. Then it asks every pod, so that no tenant can
// speak for a node by keeping its own pods quiet.
func (m *Monitor) pingNode(ctx context.Context, usual *pod, all []*pod) {
	if usual != nil {
		answered := make(chan bool, 1)
		go func() { answered <- m.ping(ctx, usual) }()
		select {
		case ok := <-answered:
			if ok {
				return
			}
		case <-time.After(headStart):
		}
	}
	for _, p := range all {
		go m.ping(ctx, p)
	}
}

// ping reports whether p answered. It leaves a pod alone that has yet to answer the last ping.
func (m *Monitor) ping(ctx context.Context, p *pod) bool {
	m.mu.Lock()
	busy, object := p.pinging, p.object
	p.pinging = true
	m.mu.Unlock()
	if busy {
		return false
	}

	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	var err error
	switch {
	case object.Status.PodIP == "":
		err = errors.New("the pod has no address")
	case p.component != "":
		err = m.pingComponent(ctx, object)
	case m.leading():
		err = m.PingFetcher(ctx, object.UID)
	default:
		err = m.Knock(ctx, address(object, pooltemplate.FetcherPort(&object.Spec)))
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	p.pinging = false
	// The address of a pod that is gone may have passed to one on another node.
	if err != nil || m.pods[object.UID] != p {
		return false
	}
	m.responders[p.node] = p
	m.detector.Answered(p.node)
	return true
}

func (m *Monitor) pingComponent(ctx context.Context, object *corev1.Pod) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address(object, pods.AdminPort(object))+"/healthz", nil)
	if err != nil {
		return err
	}
	response, err := m.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// A mesh's sidecar in this pod answers with an error for a pod that it cannot reach.
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
