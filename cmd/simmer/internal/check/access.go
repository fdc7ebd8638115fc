package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	connection "simmer.dev/simmer/cmd/simmer/internal/cluster"
)

// proxyTimeout is how long a port has to answer. Behind a firewall, the API server would go on dialling for longer.
const proxyTimeout = 10 * time.Second

// A use is something for which the CLI needs the API server's proxy, and the resource that whoever does it may create.
type use struct {
	action, resource string
	port             connection.ProxiedPort
}

var uses = []use{
	{"upload code", "functions", connection.UploadPort},
	{"invoke functions", "invocations", connection.InvokePort},
}

func (c *cluster) checkAccess(ctx context.Context) ([]Finding, error) {
	var allowed []use
	for _, u := range uses {
		ok, err := connection.May(ctx, c.Client, authorizationv1.ResourceAttributes{
			Namespace: c.Namespace, Verb: "create", Group: v1alpha1.GroupVersion.Group, Resource: u.resource,
		})
		if err != nil {
			return nil, err
		}
		if ok {
			allowed = append(allowed, u)
		}
	}
	if len(allowed) == 0 {
		return nil, skipError("you may create neither Functions nor Invocations in " + c.Namespace)
	}
	return each(allowed, func(u use) ([]Finding, error) { return c.tryProxy(ctx, u) })
}

// tryProxy only warns, since small functions and their routes work without the proxy.
func (c *cluster) tryProxy(ctx context.Context, u use) ([]Finding, error) {
	warn := func(cause error, remedy string) []Finding {
		return []Finding{{Status: Warning, Problem: fmt.Sprintf("you cannot %s: %v", u.action, cause), Remedy: remedy}}
	}
	proxy, err := c.Proxy(ctx, u.port)
	if errors.Is(err, connection.ErrNoProxyAccess) {
		return warn(connection.ErrNoProxyAccess, connection.ProxyAccessRemedy), nil
	} else if err != nil {
		return nil, err
	}
	if err := knock(ctx, proxy, u.port.Method); err != nil {
		return warn(err, u.port.Remedy()), ctx.Err()
	}
	return nil, nil
}

// knock sends a request that asks for nothing, which a port that is reached refuses with a 4xx.
func knock(ctx context.Context, proxy *connection.Proxy, method string) error {
	ctx, cancel := context.WithTimeout(ctx, proxyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, proxy.URL.String()+"/", http.NoBody)
	if err != nil {
		return err
	}
	response, err := proxy.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var status metav1.Status
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&status) // The store answers in plain text.
	noService := response.StatusCode == http.StatusNotFound && status.Details != nil
	if noService || response.StatusCode >= http.StatusInternalServerError {
		return errors.New(cmp.Or(status.Message, response.Status))
	}
	return nil
}
