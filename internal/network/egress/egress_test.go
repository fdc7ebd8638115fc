package egress

import (
	"errors"
	"net"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"simmer.dev/simmer/internal/policy"
)

func TestOnlyPublicAddressesArePublic(t *testing.T) {
	for want, addresses := range map[bool][]string{
		true: {"8.8.8.8", "172.32.0.1", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"},
		false: {
			"0.0.0.0", "0.1.2.3", "127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.169.254", "100.100.100.200",
			"168.63.129.16", "224.0.0.1", "255.255.255.255", "::", "::1", "::ffff:10.0.0.1", "::10.0.0.1", "fe80::1%eth0",
			"fd00:ec2::254", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::", "2001:db8::1%eth0",
		},
	} {
		for _, address := range addresses {
			if got := isPublic(netip.MustParseAddr(address)); got != want {
				t.Errorf("isPublic(%s) = %t, want %t", address, got, want)
			}
		}
	}
}

func newDialer() *Dialer {
	service := func(namespace, name string, spec corev1.ServiceSpec) *corev1.Service {
		return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: spec}
	}
	pods := map[string]string{"app": "a"}
	return &Dialer{
		Services: fake.NewSimpleClientset(
			service("team", "login", corev1.ServiceSpec{Selector: pods, ClusterIP: "127.0.0.1"}),
			service("team", "headless", corev1.ServiceSpec{Selector: pods, ClusterIP: corev1.ClusterIPNone}),
			service("team", "alias", corev1.ServiceSpec{Selector: pods, Type: corev1.ServiceTypeExternalName}),
			service("team", "manual", corev1.ServiceSpec{ClusterIP: "127.0.0.1"}),
			service("other", "login", corev1.ServiceSpec{Selector: pods, ClusterIP: "127.0.0.1"}),
		).CoreV1(),
		Reach: func(namespace, _ string) policy.Reach {
			return map[string]policy.Reach{"admins": policy.Allowed, "other": policy.Denied}[namespace]
		},
	}
}

func TestOnlyANamespacesOwnPodsAreTrusted(t *testing.T) {
	for _, test := range []struct {
		namespace, host, target string
		trusted                 bool
	}{
		{"team", "login", "127.0.0.1", true},
		{"team", "login.team", "127.0.0.1", true},
		{"team", "login.team.svc.cluster.local.", "127.0.0.1", true},
		{"team", "headless.team.svc.elsewhere.example", "headless.team.svc", true},
		{"team", "nats-0.headless.team.svc.cluster.local", "nats-0.headless.team.svc", true},
		{"team", "nats-0.login.team.svc", "nats-0.login.team.svc", false},
		{"team", "nats-0.headless.other.svc", "nats-0.headless.other.svc", false},
		{"team", "missing", "missing.team.svc", false},
		{"team", "alias", "alias.team.svc", false},
		{"team", "manual.team.svc", "manual.team.svc", false},
		{"team", "missing.team.svc", "missing.team.svc", false},
		{"team", "login.other.svc", "login.other.svc", false},
		{"team", "login.team.example", "login.team.example", false},
	} {
		target, trusted, err := newDialer().resolveService(t.Context(), test.namespace, test.host)
		if err != nil || target != test.target || trusted != test.trusted {
			t.Errorf("%+v: got %q, %t, %v", test, target, trusted, err)
		}
	}
}

func TestDialChecksTheAddress(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	for _, test := range []struct {
		namespace, host string
		want            error
	}{
		{"team", "LOGIN", nil},
		{"admins", "127.0.0.1", nil},
		{"team", "127.0.0.1", ErrRefused},
		{"team", "localhost", ErrRefused},
		{"other", "login", ErrDenied},
	} {
		conn, err := newDialer().Dial(t.Context(), test.namespace, net.JoinHostPort(test.host, port))
		if !errors.Is(err, test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
		if err == nil {
			_ = conn.Close()
		}
	}
}

func TestPolicyDoesNotCoverANameThatTheTenantPoints(t *testing.T) {
	for host, want := range map[string]bool{
		"alias": false, "alias.team": false, "manual.team.svc.cluster.local.": false, "missing.team.svc": false, "a.manual.team.svc": false,
		"login.example": true, "login.other.svc": true, "login.steam.svc": true,
	} {
		target, _, err := newDialer().resolveService(t.Context(), "team", host)
		if got := allowsAnyAddress(policy.Allowed, "team", target); err != nil || got != want {
			t.Errorf("%s: got %t and %v, want %t", host, got, err, want)
		}
	}
}

func TestWhatIsPlainlyOutOfReachIsRefusedByItsSpelling(t *testing.T) {
	for host, want := range map[string]bool{
		"10.0.0.1": true, "::1": true, "LocalHost": true, "nats.other.svc": true, "nats-0.nats.other.svc.cluster.local.": true,
		"nats": false, "nats.team": false, "nats-0.nats.team.svc": false, "8.8.8.8": false, "nats.example": false, "nats.svc.example": false,
	} {
		if got := Refuses(policy.Unlisted, "team", host); got != want || Refuses(policy.Allowed, "team", host) {
			t.Errorf("%s: got %t, want %t, and no refusal of what a Policy lists", host, got, want)
		}
	}
}
