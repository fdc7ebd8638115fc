// Package tunnel forwards a loopback port to a pod through the API server, so that
// reaching a component needs nothing but a kubeconfig.
package tunnel

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const loopback = "127.0.0.1"

// Open forwards a free loopback port to a port of pod until ctx ends, and
// returns the URL of the local end.
func Open(ctx context.Context, config *rest.Config, pod *corev1.Pod, port int32) (*url.URL, error) {
	dialer, err := newDialer(config, pod)
	if err != nil {
		return nil, err
	}
	ready := make(chan struct{})
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(ctx, dialer,
		[]string{loopback}, []string{fmt.Sprintf("0:%d", port)}, ready, io.Discard, io.Discard)
	if err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- forwarder.ForwardPorts() }()
	select {
	case <-ready:
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-ended:
		if err == nil {
			err = ctx.Err()
		}
		return nil, err
	}
	ports, err := forwarder.GetPorts()
	if err != nil {
		return nil, err
	}
	return &url.URL{Scheme: "http", Host: fmt.Sprintf("%s:%d", loopback, ports[0].Local)}, nil
}

// newDialer tries WebSocket and then SPDY, as kubectl does: proxies tend to
// pass only the first, and older API servers speak only the second.
func newDialer(config *rest.Config, pod *corev1.Pod) (httpstream.Dialer, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	endpoint := server.JoinPath("/api/v1/namespaces", pod.Namespace, "pods", pod.Name, "portforward")
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(endpoint, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	overSPDY := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, endpoint)
	return portforward.NewFallbackDialerForStreaming(overWebSocket, overSPDY, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}
