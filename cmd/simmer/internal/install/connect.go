package install

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// fieldManager is that of the helm command, so that neither program conflicts with the other.
const fieldManager = "helm"

// Connect learns what the cluster can do, and gives Helm its clients.
func (c *Cluster) Connect(ctx context.Context, config *rest.Config) error {
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	running, err := clientset.ServerVersionWithContext(ctx)
	if err != nil {
		return fmt.Errorf("reach the cluster: %w", err)
	}
	groups, err := clientset.ServerGroupsWithContext(ctx)
	if err != nil {
		return fmt.Errorf("list the cluster's APIs: %w", err)
	}
	c.clientset = clientset
	c.capabilities = &common.Capabilities{
		KubeVersion: common.KubeVersion{Version: running.GitVersion, Major: running.Major, Minor: running.Minor},
		APIVersions: metav1.ExtractGroupVersions(groups),
	}

	kube.ManagedFieldsManager = fieldManager
	c.helm = action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	c.helm.Capabilities = c.capabilities
	getter := clientGetter{config, memory.NewMemCacheClient(clientset.Discovery()), c.Namespace}
	if err := c.helm.Init(getter, c.Namespace, "secret"); err != nil {
		return err
	}
	c.helm.KubeClient = kubeClient{c.helm.KubeClient}
	return nil
}

type kubeClient struct{ kube.Interface }

// Build leaves validation to the server, and skips a kind that the cluster no longer has.
// Helm could otherwise neither upgrade nor uninstall a release whose ServiceMonitor went with its definition.
func (k kubeClient) Build(manifest io.Reader, _ bool) (kube.ResourceList, error) {
	resources, err := k.Interface.Build(manifest, false)
	return resources, utilerrors.FilterOut(err, meta.IsNoMatchError)
}

// A clientGetter is a genericclioptions.RESTClientGetter that keeps the CLI's rest.Config, and caches nothing on disk.
type clientGetter struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	namespace string
}

func (g clientGetter) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(g.config), nil }

func (g clientGetter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return g.discovery, nil
}

func (g clientGetter) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(g.discovery), nil
}

// ToRawKubeConfigLoader is asked only for the namespace.
func (g clientGetter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: g.namespace}})
}
