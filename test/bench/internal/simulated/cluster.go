//go:build linux

// Package simulated runs the real poolctl against a real etcd and API server,
// with more pods than a node can hold. The pods are API objects with a simulated
// fetcher each, on a loopback address of its own. No kubelet or controller runs.
//
// Methods end the benchmark on failure, unless they return an error.
package simulated

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/testutil/certtest"
)

const (
	loopback = "127.0.0.1"
	// serverName is in the API server's certificate.
	serverName = "kubernetes"
	// patience bounds each wait. Only a failing benchmark uses it up.
	patience = 5 * time.Minute
)

// A Cluster is a control plane that lasts as long as one benchmark.
type Cluster struct {
	Etcd, APIServer *Process

	t         testing.TB
	dir       string
	etcdURL   string
	authority certtest.Authority
	config    *rest.Config
	client    client.Client
	clientset kubernetes.Interface

	// alive ends when one of the processes does, and with it every wait.
	alive context.Context
	died  context.CancelCauseFunc
}

// NewCluster starts the etcd and kube-apiserver that are on the PATH. They keep
// their defaults, so each write is synced to disk and priority and fairness applies.
func NewCluster(t testing.TB) *Cluster {
	log.SetLogger(logr.Discard())
	c := &Cluster{t: t, dir: t.TempDir(), authority: certtest.NewAuthority()}
	c.alive, c.died = context.WithCancelCause(t.Context())
	ports := c.freePorts(3)
	etcd, peers := "http://"+net.JoinHostPort(loopback, ports[0]), "http://"+net.JoinHostPort(loopback, ports[1])
	c.etcdURL = etcd
	c.Etcd = c.start("etcd", nil, "--data-dir", filepath.Join(c.dir, "etcd"),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", peers)

	token := rand.Text()
	certificate, key := c.encode(c.authority.Issue(serverName))
	keyFile := c.write("api.key", key)
	c.APIServer = c.start("kube-apiserver", nil, "--etcd-servers", etcd,
		"--bind-address", loopback, "--advertise-address", loopback, "--secure-port", ports[2], "--endpoint-reconciler-type", "none",
		"--tls-cert-file", c.write("api.crt", certificate), "--tls-private-key-file", keyFile,
		"--token-auth-file", c.write("tokens.csv", []byte(token+",admin,admin,system:masters\n")), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile)

	c.config = &rest.Config{
		Host: "https://" + net.JoinHostPort(loopback, ports[2]), BearerToken: token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.authority.PEM, ServerName: serverName},
	}
	kinds := runtime.NewScheme()
	c.must(errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)))
	var err error
	c.client, err = client.New(c.config, client.Options{Scheme: kinds})
	c.must(err)
	c.clientset, err = kubernetes.NewForConfig(c.config)
	c.must(err)
	c.await("the API server is ready", func() error {
		return c.clientset.Discovery().RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error()
	})
	c.install()
	return c
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// await repeats check until it returns nil.
func (c *Cluster) await(what string, check func() error) {
	c.t.Helper()
	var last error
	if wait.PollUntilContextTimeout(c.alive, 20*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}) != nil {
		c.t.Fatalf("wait until %s: %v", what, errors.Join(last, context.Cause(c.alive)))
	}
}

// awaitCount waits until count returns want.
func (c *Cluster) awaitCount(what string, want int, count func() int) {
	c.t.Helper()
	c.await(what, func() error {
		if got := count(); got != want {
			return fmt.Errorf("have %d, want %d", got, want)
		}
		return nil
	})
}

// each calls do with every number below n, from so many goroutines.
func (c *Cluster) each(n, goroutines int, do func(ctx context.Context, i int) error) {
	c.t.Helper()
	group, ctx := errgroup.WithContext(c.alive)
	group.SetLimit(goroutines)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	c.must(errors.Join(group.Wait(), context.Cause(c.alive)))
}

// write makes a file, and returns its path.
func (c *Cluster) write(name string, content []byte) string {
	path := filepath.Join(c.dir, name)
	c.must(os.WriteFile(path, content, 0o600))
	return path
}

func (c *Cluster) encode(pair *tls.Certificate) (certificate, key []byte) {
	key, err := keyutil.MarshalPrivateKeyToPEM(pair.PrivateKey)
	c.must(err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Leaf.Raw}), key
}
