package manifests

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/internal/testutil/netpoltest"
)

// every returns the objects of one kind, which unlike those of objects may share a name.
// It fails on a field that T does not have.
func every[T any](t *testing.T, manifests, kind string) (found []T) {
	t.Helper()
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if strings.Contains(document, "\nkind: "+kind+"\n") {
			var object T
			must(t, yaml.UnmarshalStrict([]byte(document), &object))
			found = append(found, object)
		}
	}
	return found
}

func componentEnd(namespace, name string) netpoltest.End {
	return netpoltest.End{Namespace: namespace, Labels: map[string]string{"app.kubernetes.io/name": "simmer", "app.kubernetes.io/component": name}}
}

func TestNetworkPoliciesAllowTheseConnectionsAndNoOthers(t *testing.T) {
	policies := every[networkingv1.NetworkPolicy](t, render(t,
		"networkPolicy.enabled=true", "watchNamespaces={shop,blog}",
		"networkPolicy.apiServer[0].ipBlock.cidr=192.0.2.1/32", "networkPolicy.dns[0].ipBlock.cidr=192.0.2.2/32",
		"networkPolicy.callers[0].ipBlock.cidr=192.0.2.3/32", "networkPolicy.scrapers[0].ipBlock.cidr=192.0.2.4/32",
		"networkPolicy.jobEgress[0].to[0].ipBlock.cidr=192.0.2.5/32", "networkPolicy.jobEgress[0].ports[0].port=443",
		"networkPolicy.egress[0].to[0].ipBlock.cidr=192.0.2.6/32", "networkPolicy.egress[0].ports[0].port=4222",
	), "NetworkPolicy")

	// Ends whose names start with the same word must be treated alike.
	limited := map[string]netpoltest.End{
		"pool spare":   {Namespace: "shop", Labels: map[string]string{api.LabelEnvironment: "python"}},
		"pool claimed": {Namespace: "shop", Labels: map[string]string{api.LabelEnvironment: "python", api.LabelFunction: "cart"}},
		"pool of blog": {Namespace: "blog", Labels: map[string]string{api.LabelEnvironment: "python"}},
		"job":          {Namespace: "shop", Labels: map[string]string{api.LabelJob: api.JobBuild}},
	}
	components := []string{"webhook", "poolctl", "router", "store", "builder", "triggers"}
	free := map[string]netpoltest.End{
		"pod of an application": {Namespace: "shop"},
		"pod of a stranger":     {Namespace: "other", Labels: map[string]string{api.LabelEnvironment: "python"}},
	}
	for _, name := range components {
		limited[name], free["pod labelled as "+name] = componentEnd("simmer-system", name), componentEnd("shop", name)
	}
	for i, name := range []string{"api", "dns", "ingress", "prometheus", "git", "broker", "internet"} {
		free[name] = netpoltest.End{Address: netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})}
	}

	const all = "53 443 4222 6443 7841 8080 8081 8082 8443 8444 8888 9090 9445 10250"
	want := map[string]string{
		"api > webhook": "10250", "api > store": "10250", "api > router": "10250", "ingress > router": "8080 8444",
		"router > poolctl": "9090", "router > pool": all, "poolctl > pool": all, "triggers > router": "8443",
		"pool > router": "8082", "pod > router": "8082", "pool > store": "10250", "job > store": "10250", "builder > store": "10250",
		"pool > dns": "53", "job > dns": "53", "job > git": "443",
	}
	for _, name := range components {
		want[name+" > api"], want[name+" > dns"], want[name+" > broker"], want["prometheus > "+name] = "443 6443", "53", "4222", "8081"
		want["poolctl > "+name] = "8081"
	}
	check := func(sources, targets map[string]netpoltest.End) {
		for source, from := range sources {
			for target, to := range targets {
				open := slices.DeleteFunc(strings.Fields(all), func(port string) bool {
					connection := netpoltest.Connection{From: from, To: to}
					_, err := fmt.Sscan(port, &connection.Port)
					must(t, err)
					return !netpoltest.Allowed(policies, connection)
				})
				if got, want := strings.Join(open, " "), want[strings.Fields(source)[0]+" > "+strings.Fields(target)[0]]; got != want {
					t.Errorf("%s reaches %s on the ports %q, want %q", source, target, got, want)
				}
			}
		}
	}
	check(limited, limited)
	check(limited, free)
	check(free, limited)
}

func TestNetworkPoliciesGoOnlyWhereTheyAreAskedFor(t *testing.T) {
	for settings, want := range map[string][]string{
		"watchNamespaces={shop}":     nil,
		"networkPolicy.enabled=true": nil,
		"networkPolicy.enabled=true,watchNamespaces={shop},networkPolicy.tenantNamespaces={shop,blog}": {
			"blog/simmer-jobs", "blog/simmer-pools", "shop/simmer-jobs", "shop/simmer-pools",
		},
	} {
		policies := every[networkingv1.NetworkPolicy](t, render(t, settings), "NetworkPolicy")
		if enabled := strings.Contains(settings, "enabled"); enabled != (len(policies) > 0) {
			t.Errorf("%s: got %d policies", settings, len(policies))
		}
		var got []string
		for _, policy := range policies {
			if policy.Namespace != "simmer-system" {
				got = append(got, policy.Namespace+"/"+policy.Name)
			}
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: tenants' policies (-want +got):\n%s", settings, diff)
		}
	}
}
