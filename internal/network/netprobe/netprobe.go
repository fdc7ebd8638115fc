// Package netprobe finds out whether a cluster enforces NetworkPolicies. One pod
// listens on two ports, of which a policy admits one, and another pod dials both.
package netprobe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Command is the subcommand of simmer-server that both pods run. The one that dials is given the other's address.
const Command = "probe-network"

// The ports of the pod that listens.
const (
	AllowedPort = 8080
	DeniedPort  = 8081
)

// ExitNotEnforced is the exit code for ErrNotEnforced. Any other failure says nothing about the cluster.
const ExitNotEnforced = 3

// ErrNotEnforced says that both ports kept answering.
var ErrNotEnforced = errors.New("the port that the NetworkPolicy denies is open")

const (
	// startTimeout is how long the allowed port has to answer.
	startTimeout = 20 * time.Second
	// ruleDelay is how long a network plugin has to apply a policy to a new pod.
	ruleDelay      = 8 * time.Second
	requestTimeout = time.Second
	interval       = 200 * time.Millisecond
	// A denial counts once it has been seen this often in a row, so that a lost packet is not taken for one.
	denialsNeeded = 3
)

// Listen answers on both ports until ctx ends.
func Listen(ctx context.Context) error {
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), ReadHeaderTimeout: requestTimeout}
	defer server.Close()
	failed := make(chan error, 2)
	// The denied port is first, so that it is never the only one that does not answer yet.
	for _, port := range []int{DeniedPort, AllowedPort} {
		listener, err := net.Listen("tcp", ":"+strconv.Itoa(port))
		if err != nil {
			return err
		}
		go func() { failed <- server.Serve(listener) }()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// Dial returns nil if the pod at host answers on the allowed port alone.
func Dial(ctx context.Context, host string) error {
	// A request, since a mesh's proxy accepts any connection; and a new connection each time, since policies spare open ones.
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: requestTimeout}
	return compare(ctx, func(port int) bool {
		response, err := client.Get("http://" + net.JoinHostPort(host, strconv.Itoa(port)))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
}

func compare(ctx context.Context, answers func(port int) bool) error {
	var openSince time.Time
	var denials int
	err := wait.PollUntilContextTimeout(ctx, interval, startTimeout+ruleDelay, true, func(context.Context) (bool, error) {
		switch {
		case answers(DeniedPort):
			denials = 0
			if openSince.IsZero() {
				openSince = time.Now()
			}
			if time.Since(openSince) >= ruleDelay {
				return false, ErrNotEnforced
			}
		case answers(AllowedPort):
			denials++
		default:
			denials = 0
		}
		return denials == denialsNeeded, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("the port that the NetworkPolicy allows does not answer either: %w", err)
	}
	return err
}
