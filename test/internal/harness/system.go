package harness

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SystemNamespace is where Simmer runs.
const SystemNamespace = "simmer-system"

const (
	routerPort = 8080
	adminPort  = 8081
)

// A Component is one of Simmer's Deployments, and also the name of its container.
type Component string

// The components.
const (
	Webhook  Component = "webhook"
	Poolctl  Component = "poolctl"
	Router   Component = "router"
	Store    Component = "store"
	Builder  Component = "builder"
	Triggers Component = "triggers"
)

func (c Component) name() string { return "simmer-" + string(c) }

// Deployment returns an object that names the component's Deployment, for Refresh or Update to fill.
func (c Component) Deployment() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: SystemNamespace, Name: c.name()}}
}

// Replicas returns a component's Ready pods, by name.
func (h *Harness) Replicas(c Component) []*corev1.Pod {
	h.t.Helper()
	return slices.DeleteFunc(h.replicaPods(c), func(pod *corev1.Pod) bool { return !serving(pod) })
}

// Replica waits until a component has a Ready pod, and returns the first.
func (h *Harness) Replica(c Component) *corev1.Pod {
	h.t.Helper()
	var pods []*corev1.Pod
	h.Eventually(string(c)+" has a Ready pod", func() error {
		pods = h.Replicas(c)
		if len(pods) == 0 {
			return errors.New("it has none")
		}
		return nil
	})
	return pods[0]
}

func (h *Harness) replicaPods(c Component) []*corev1.Pod {
	h.t.Helper()
	return h.podsIn(SystemNamespace, map[string]string{"app.kubernetes.io/component": string(c)})
}

// Leader waits until a Ready poolctl holds the lease, and returns it.
func (h *Harness) Leader() *corev1.Pod {
	h.t.Helper()
	return h.LeaderOf(Poolctl)
}

// LeaderOf is Leader for any component that elects one.
func (h *Harness) LeaderOf(c Component) *corev1.Pod {
	h.t.Helper()
	var leader *corev1.Pod
	h.Eventually(string(c)+" has a leader", func() error {
		var lease coordinationv1.Lease
		if err := h.Client.Get(h.Context(), client.ObjectKey{Namespace: SystemNamespace, Name: c.name()}, &lease); err != nil {
			return err
		}
		holder := ptr.Deref(lease.Spec.HolderIdentity, "")
		for _, leader = range h.Replicas(c) {
			if strings.HasPrefix(holder, leader.Name) {
				return nil
			}
		}
		return fmt.Errorf("the lease is held by %q", holder)
	})
	return leader
}

// StopLeader deletes a component's leader, and waits until another replica leads.
func (h *Harness) StopLeader(c Component) {
	h.t.Helper()
	leader := h.LeaderOf(c)
	h.Delete(leader)
	h.Eventually("another replica leads", func() error {
		if h.LeaderOf(c).UID == leader.UID {
			return errors.New("none does")
		}
		return nil
	})
}

// AwaitSystem waits until every component has all its replicas Ready.
func (h *Harness) AwaitSystem() {
	h.t.Helper()
	for _, c := range []Component{Webhook, Poolctl, Router, Store, Builder, Triggers} {
		h.AwaitRollout(c.Deployment())
	}
}

// Scale sets a component's replicas and waits for them. The count is restored when the test ends.
func (h *Harness) Scale(c Component, replicas int32) {
	h.t.Helper()
	scale := func(to int32) (from int32) {
		d := c.Deployment()
		h.Update(d, func() { from, d.Spec.Replicas = *d.Spec.Replicas, &to })
		return from
	}
	before := scale(replicas)
	h.t.Cleanup(func() {
		scale(before)
		h.AwaitRollout(c.Deployment())
	})
	h.AwaitRollout(c.Deployment())
	// A replica that is being deleted still serves for a while.
	h.Eventually("the other replicas have gone", func() error {
		if pods := h.replicaPods(c); len(pods) != int(replicas) {
			return fmt.Errorf("there are %d pods", len(pods))
		}
		return nil
	})
}

// Upgrade runs helm upgrade with the installed values and settings such as "logLevel=debug",
// and waits for the rollout. The values are restored when the test ends.
func (h *Harness) Upgrade(settings ...string) {
	h.t.Helper()
	upgrade := func(args ...string) {
		h.Helm(append([]string{"upgrade", "simmer", "manifests/chart", "--force-conflicts"}, args...)...)
		h.AwaitSystem()
	}
	before := filepath.Join(h.t.TempDir(), "values.yaml")
	h.Must(os.WriteFile(before, []byte(h.Helm("get", "values", "simmer", "--output=yaml")), 0o600))
	h.t.Cleanup(func() { upgrade("--values", before) })
	upgrade("--reuse-values", "--set", strings.Join(settings, ","))
}

// Metric scrapes a component's pod and sums the series of a counter or gauge that have all the labels,
// each given as "name=value". A metric that the pod does not report ends the test.
func (h *Harness) Metric(pod *corev1.Pod, name string, labels ...string) float64 {
	h.t.Helper()
	token, err := scraperToken()
	h.Must(err)
	response := h.Scrape(pod, token)
	if response.Status != http.StatusOK {
		h.t.Fatalf("scrape %s: %s", pod.Name, response)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(response.Body))
	h.Must(err)
	family := families[name]
	if family == nil || (family.GetType() != dto.MetricType_COUNTER && family.GetType() != dto.MetricType_GAUGE) {
		h.t.Fatalf("%s reports no counter or gauge named %s", pod.Name, name)
	}
	var sum float64
	for _, series := range family.GetMetric() {
		matched := 0
		for _, label := range series.GetLabel() {
			if slices.Contains(labels, label.GetName()+"="+label.GetValue()) {
				matched++
			}
		}
		if matched == len(labels) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
		}
	}
	return sum
}
