//go:build linux

package simulated

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc/principal"
)

const (
	// installFile is relative to test/bench, where go test starts.
	installFile     = "../../manifests/install.yaml"
	systemNamespace = "simmer-system"
)

// installedKinds leave out the workloads, and the webhooks, which see none of poolctl's writes.
var installedKinds = []string{
	"Namespace", "CustomResourceDefinition", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding",
}

// install gives poolctl its resources, its rights and its certificate.
func (c *Cluster) install() {
	file, err := os.Open(installFile)
	c.must(err)
	defer file.Close()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			break
		}
		c.must(err)
		if slices.Contains(installedKinds, object.GetKind()) {
			c.must(c.client.Create(c.t.Context(), &object))
		}
	}
	for secret, name := range map[string]string{principal.PoolctlSecret: principal.Poolctl, principal.MetricsSecret: principal.Metrics} {
		certificate, key := c.encode(c.authority.Issue(name))
		c.must(c.client.Create(c.t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: secret},
			Data:       map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key, "ca.crt": c.authority.PEM},
		}))
	}
	c.await("Functions are served", func() error { return c.client.List(c.t.Context(), &v1alpha1.FunctionList{}) })
}

// Poolctl is a running poolctl.
type Poolctl struct {
	*Process
	address, adminAddress string
}

// StartPoolctl runs it from a build of simmer-server, as its own service account.
func (c *Cluster) StartPoolctl(server string) *Poolctl {
	token, err := c.clientset.CoreV1().ServiceAccounts(systemNamespace).
		CreateToken(c.t.Context(), "simmer-poolctl", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	c.must(err)
	const name = "simulated"
	path := filepath.Join(c.dir, "kubeconfig")
	c.must(clientcmd.WriteToFile(kubeconfig.Config{
		Clusters:       map[string]*kubeconfig.Cluster{name: {Server: c.config.Host, CertificateAuthorityData: c.authority.PEM, TLSServerName: serverName}},
		AuthInfos:      map[string]*kubeconfig.AuthInfo{name: {Token: token.Status.Token}},
		Contexts:       map[string]*kubeconfig.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path))
	ports := c.freePorts(2)
	process := c.start(server, []string{"KUBECONFIG=" + path},
		"poolctl", "--port", ports[0], "--admin-port", ports[1], "--store-address", "store.invalid:8443")
	return &Poolctl{process, net.JoinHostPort(loopback, ports[0]), net.JoinHostPort(loopback, ports[1])}
}

// Scrape reads poolctl's metrics, as Prometheus would.
func (p *Poolctl) Scrape() {
	c := p.cluster
	request, err := http.NewRequestWithContext(c.alive, http.MethodGet, "https://"+p.adminAddress+"/metrics", nil)
	c.must(err)
	request.Header.Set("Authorization", "Bearer "+c.config.BearerToken)
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: c.authority.Roots(), ServerName: principal.Metrics}}
	response, err := transport.RoundTrip(request)
	c.must(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		c.t.Fatalf("scrape poolctl: %s", response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	c.must(err)
}
