// Package egress dials the addresses that tenants name. Simmer's components can
// reach more of the network than a tenant's pods, and must not lend that reach.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"simmer.dev/simmer/internal/policy"
)

const dialTimeout = 10 * time.Second

// The causes for which a namespace may not reach a host.
var (
	ErrRefused = errors.New("the host is neither public nor a Service of this namespace, and no Policy allows it")
	ErrDenied  = errors.New("a Policy does not allow connections to the host")
)

// A Dialer lets a namespace reach public addresses and its own Services.
type Dialer struct {
	Services corev1client.ServicesGetter
	// Reach is what Policies say of HOST:PORT. One that they allow may be at any
	// address, unless the tenant chooses where the name leads.
	Reach func(namespace, address string) policy.Reach
	// Listed, if it is set, is the net.Dialer's Control for the hosts that a Policy allows.
	Listed func(network, address string, conn syscall.RawConn) error
}

// Dial opens a TCP connection to HOST:PORT for a namespace. A Service of that
// namespace is NAME, NAME.NAMESPACE, or NAME.NAMESPACE.svc and any domain. A pod
// of a headless one is the last of these, with its own name in front.
func (d *Dialer) Dial(ctx context.Context, namespace, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	reach := d.Reach(namespace, address)
	if reach == policy.Denied {
		return nil, ErrDenied
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	host, own, err := d.resolveService(ctx, namespace, strings.ToLower(host))
	if err != nil {
		return nil, err
	}
	var dialer net.Dialer
	switch {
	case own:
	case allowsAnyAddress(reach, namespace, host):
		dialer.Control = d.Listed
	default:
		// This sees each address that is tried, so no answer from DNS gets around it.
		dialer.Control = onlyPublic
	}
	return dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, port))
}

// resolveService returns what to dial for a host, and whether it leads to the namespace's pods.
func (d *Dialer) resolveService(ctx context.Context, namespace, host string) (target string, own bool, err error) {
	pod, name, ok := serviceName(namespace, strings.TrimSuffix(host, "."))
	if !ok {
		return host, false, nil
	}
	// Not the tenant's spelling, whose domain could be anybody's.
	inCluster := strings.TrimPrefix(pod+"."+name+"."+namespace+".svc", ".")
	switch service, err := d.Services.Services(namespace).Get(ctx, name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err) && host == name && host != "localhost":
		return inCluster, false, nil // Here, a bare name would be that of a Service beside Simmer.
	case apierrors.IsNotFound(err):
		return host, false, nil
	case err != nil:
		return "", false, fmt.Errorf("look up Service %s: %w", name, err)
	case service.Spec.Type == corev1.ServiceTypeExternalName || len(service.Spec.Selector) == 0:
		// It leads wherever its author likes, so it is a host like any other.
		return inCluster, false, nil
	case service.Spec.ClusterIP == corev1.ClusterIPNone:
		return inCluster, true, nil
	case pod != "":
		return inCluster, false, nil
	default:
		return service.Spec.ClusterIP, true, nil
	}
}

// serviceName reports whether a host is spelt as a Service of the namespace, or as a pod of one.
func serviceName(namespace, host string) (pod, name string, ok bool) {
	name, rest, qualified := strings.Cut(host, ".")
	ok = !qualified || rest == namespace || strings.HasPrefix(rest+".", namespace+".svc.")
	if !ok {
		pod = name
		name, rest, _ = strings.Cut(rest, ".")
		ok = strings.HasPrefix(rest+".", namespace+".svc.")
	}
	return pod, name, ok && len(validation.IsDNS1123Label(name)) == 0
}

// allowsAnyAddress reports whether a Policy allows any address that host may have. It does
// not where the tenant's Services decide that: an ExternalName would turn *.NAMESPACE.svc into *.
func allowsAnyAddress(reach policy.Reach, namespace, host string) bool {
	return reach == policy.Allowed && !strings.Contains(host+".", "."+namespace+".svc.")
}

func onlyPublic(_, address string, _ syscall.RawConn) error {
	if parsed, err := netip.ParseAddrPort(address); err != nil || !isPublic(parsed.Addr()) {
		return ErrRefused
	}
	return nil
}
