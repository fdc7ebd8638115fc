// Package store keeps uploads and the results of builds, by namespace and
// digest, and serves them to the pods that load them.
package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"simmer.dev/simmer/certs"
	"simmer.dev/simmer/internal/kube/kinds"
	"simmer.dev/simmer/internal/rpc/principal"
	"simmer.dev/simmer/internal/server/admin"
	"simmer.dev/simmer/store/internal/bucket"
	"simmer.dev/simmer/store/internal/content"
	"simmer.dev/simmer/store/internal/references"
	"simmer.dev/simmer/store/internal/server"
)

const (
	// minGracePeriod leaves the builder time to name what it has just stored.
	minGracePeriod  = time.Minute
	stallTimeout    = time.Minute // +limit=upload-pause
	shutdownTimeout = 20 * time.Second
)

// Config configures a store.
type Config struct {
	// Namespace is where Simmer is installed.
	Namespace string
	// WatchNamespaces are the only namespaces served, if there are any.
	WatchNamespaces []string
	// Port serves blobs, and AdminPort probes and metrics.
	Port, AdminPort int
	// Bucket is file:///FOLDER, for one replica, or s3://BUCKET, for any number.
	Bucket string
	// NamespaceQuota is how much one namespace may hold.
	NamespaceQuota resource.Quantity
	// Retention is how long a blob is kept after nothing names it, and GracePeriod how long even if room is short.
	Retention, GracePeriod time.Duration
}

// Run runs a store until ctx ends and its transfers have finished.
func Run(ctx context.Context, cluster *rest.Config, config Config) error {
	if config.NamespaceQuota.Sign() <= 0 || config.GracePeriod < minGracePeriod {
		return fmt.Errorf("the store's namespace quota must be above zero, and its grace period at least %s", minGracePeriod)
	}
	if err := errors.Join(metrics.Registry.Register(heldBytes), metrics.Registry.Register(deletedBlobs)); err != nil {
		return fmt.Errorf("register metrics: %w", err)
	}
	probes, err := admin.Listen(ctx, cluster, config.Namespace, config.AdminPort)
	if err != nil {
		return err
	}
	defer probes.Close()
	objects, err := bucket.Open(ctx, config.Bucket)
	if err != nil {
		return err
	}
	defer objects.Close()
	store := content.Store{Bucket: objects, Space: objects.Space}
	if err := store.Check(ctx); err != nil {
		return fmt.Errorf("write to the bucket %s: %w", config.Bucket, err)
	}
	clientset, names, err := connect(cluster, config.WatchNamespaces)
	if err != nil {
		return err
	}
	identity, err := certs.Watch(ctx, clientset, config.Namespace, principal.StoreSecret)
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", ":"+strconv.Itoa(config.Port), &tls.Config{
		MinVersion:     tls.VersionTLS13,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return identity.Certificate(), nil },
	})
	if err != nil {
		return fmt.Errorf("listen for transfers: %w", err)
	}
	probes.SetReady(true)

	collector := content.Collector{
		Store: store, Names: names, Retention: config.Retention, GracePeriod: config.GracePeriod, Log: log.FromContext(ctx), Deleted: deletedBlobs.Inc,
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { collect(ctx, collector) })
	background.Go(func() { names.Watch(ctx) })
	return serve(ctx, listener, server.New(server.Config{
		Store: store, Collector: collector, Declared: names.Upload, NamespaceQuota: config.NamespaceQuota.Value(), StallTimeout: stallTimeout,
		Log: log.FromContext(ctx), Reviews: clientset.AuthenticationV1().TokenReviews(),
		Roots: func() []byte {
			roots, _ := identity.Roots()
			return roots
		},
	}))
}

func connect(cluster *rest.Config, namespaces []string) (*kubernetes.Clientset, *references.Cluster, error) {
	cluster = rest.CopyConfig(cluster)
	cluster.QPS, cluster.Burst = 50, 100
	reader, readerErr := client.NewWithWatch(cluster, client.Options{Scheme: kinds.Scheme()})
	clientset, clientsetErr := kubernetes.NewForConfig(cluster)
	if err := errors.Join(readerErr, clientsetErr); err != nil {
		return nil, nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	return clientset, references.NewCluster(reader, namespaces...), nil
}

func serve(ctx context.Context, listener net.Listener, s *http.Server) error {
	failed := make(chan error, 1)
	go func() { failed <- s.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve transfers: %w", err)
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if s.Shutdown(ctx) != nil {
		return s.Close() // Clients send again what was not acknowledged.
	}
	return nil
}
