//go:build e2e && soak

package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/testutil/netpoltest"
	"simmer.dev/simmer/test/internal/harness"
)

// fetch has a Job fetch a source, and returns its pod, which is deleted when it is done.
func (l lockdown) fetch() (job *corev1.Pod) {
	seen, proceed := context.WithCancel(l.t.Context())
	defer proceed()
	url := l.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-seen.Done()
		fmt.Fprint(w, pythonSaying("fetched"))
	}))
	function := l.NewFunction("fetched", "python", nil, func(f *v1alpha1.Function) { f.Spec.Source.URL = &v1alpha1.URLSource{URL: url + "/main.py"} })
	l.Create(function)
	l.Eventually("the Job's pod has an address", func() error {
		for _, job = range l.Pods(map[string]string{api.LabelJob: api.JobFetch}) {
			if job.Status.PodIP != "" {
				return nil
			}
		}
		return errors.New("none has")
	})
	proceed()
	l.AwaitReason(function, api.ReasonReady)
	return job
}

func (l lockdown) evaluateAndScrape() {
	runnerAt(*l.Replica(harness.Component("krm"))).succeeds(l.t, krmRequest{Image: os.Getenv("KRM_IMAGE"), Input: krmList("shop", "")})
	if calls := l.Metric(l.Replica(harness.Router), "simmer_function_calls_total", "namespace="+l.Namespace); calls == 0 {
		l.t.Error("the router's metrics count no call")
	}
}

// policiesAllowEveryFlow holds the installed NetworkPolicies, which need not
// be enforced, against the connections that have been made.
func (l lockdown) policiesAllowEveryFlow(flows []harness.Flow, deleted *corev1.Pod) {
	var policies networkingv1.NetworkPolicyList
	l.Must(l.Client.List(l.Context(), &policies))
	var pods corev1.PodList
	l.Must(l.Client.List(l.Context(), &pods))

	// An end has a role if it is the node, or a pod of this install or of its tenant.
	ends, roles := map[netip.Addr]netpoltest.End{}, map[netip.Addr]string{}
	for _, pod := range append(pods.Items, *deleted) {
		address, err := netip.ParseAddr(pod.Status.PodIP)
		if err != nil || pod.DeletionTimestamp != nil {
			continue
		}
		ends[address] = netpoltest.End{Namespace: pod.Namespace, Labels: pod.Labels, Address: address}
		switch {
		case pod.Namespace == l.Namespace:
			roles[address] = cmp.Or(pod.Labels[api.LabelJob], "pool")
		case pod.Namespace == harness.SystemNamespace && pod.Labels["app.kubernetes.io/name"] == "simmer":
			roles[address] = pod.Labels["app.kubernetes.io/component"]
		}
	}
	for _, address := range l.NodeAddresses() {
		ends[address], roles[address] = netpoltest.End{Address: address}, "node"
	}

	allowed := map[string]bool{}
	for _, flow := range flows {
		from, knownFrom := ends[flow.From]
		to, knownTo := ends[flow.To.Addr()]
		source, target := roles[flow.From], roles[flow.To.Addr()]
		// No policy applies to the kubelet's probes. Those of components look like the node's scrapes.
		probe := source == "node" && target == "pool"
		// The kernel takes a late reply for the start of a connection to the caller's port.
		reply := flow.To.Port() >= 32768
		ours := source != "" && source != "node" || target != "" && target != "node"
		if !knownFrom || !knownTo || !ours || probe || reply {
			continue
		}
		name := fmt.Sprintf("%s > %s:%d", cmp.Or(source, from.Namespace), cmp.Or(target, to.Namespace), flow.To.Port())
		ok := netpoltest.Allowed(policies.Items, netpoltest.Connection{From: from, To: to, Port: int32(flow.To.Port()), Protocol: corev1.Protocol(flow.Protocol)})
		allowed[name] = ok
		if !ok {
			l.t.Errorf("the policies would stop %s (%+v)", name, flow)
		}
	}
	l.t.Logf("connections: %q", slices.Sorted(maps.Keys(allowed)))
	for _, name := range []string{
		"node > webhook:10250", "node > store:10250", "node > router:8080", "poolctl > node:6443",
		"router > poolctl:9090", "poolctl > pool:7841", "router > pool:8888", "triggers > router:8443",
		"builder > store:10250", "build > store:10250", "pool > store:10250", "pool > router:8082",
		"router > broker:4222", "triggers > broker:4222",
		"fetch > store:10250", "node > krm:9445", "krm > simmer-krm:9446", "node > router:8081",
	} {
		if _, seen := allowed[name]; !seen {
			l.t.Errorf("no connection %s was seen, so its rule went unchecked", name)
		}
	}
}
