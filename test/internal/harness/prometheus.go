package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// A Prometheus is a real one, on the node's loopback.
type Prometheus struct {
	h  *Harness
	at Endpoint
}

// serviceMonitor has the fields that the chart sets. It is read strictly, so
// that the chart cannot come to rely on one that scrapeConfig ignores.
type serviceMonitor struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta
	Spec     struct {
		Selector  metav1.LabelSelector
		Endpoints [1]struct {
			Port, Interval, Scheme string
			Authorization          struct{ Credentials corev1.SecretKeySelector }
			TLSConfig              struct {
				ServerName string
				CA         struct{ Secret corev1.SecretKeySelector }
			}
			HonorLabels bool
			Relabelings []struct {
				Action, TargetLabel, Replacement string
				SourceLabels                     []string
			}
		}
	}
}

// Prometheus starts one that scrapes Simmer as the chart's ServiceMonitor asks,
// and evaluates the chart's alerts. Only one test may, since it creates the chart's objects.
func (h *Harness) Prometheus() *Prometheus {
	h.t.Helper()
	var service corev1.Service
	var monitor serviceMonitor
	rendered := h.Helm("template", "simmer", "manifests/chart", "--show-only=templates/monitoring.yaml",
		"--set=monitoring.serviceMonitor.enabled=true,monitoring.serviceMonitor.interval=2s")
	documents := strings.Split(rendered, "\n---\n")
	ofKind := func(kind string) []byte {
		return []byte(documents[slices.IndexFunc(documents, func(d string) bool { return strings.Contains(d, "\nkind: "+kind+"\n") })])
	}
	h.Must(yaml.UnmarshalStrict(ofKind("ServiceMonitor"), &monitor))
	for _, object := range []client.Object{&service, &corev1.ServiceAccount{}, &corev1.Secret{}, &rbacv1.ClusterRoleBinding{}} {
		kind, err := h.Client.GroupVersionKindFor(object)
		h.Must(err)
		h.Must(yaml.UnmarshalStrict(ofKind(kind.Kind), object))
		h.CreateInSystem(object)
	}

	dir := h.t.TempDir()
	rules, err := filepath.Abs("../../manifests/chart/monitoring/alerts.yaml")
	h.Must(err)
	config, err := yaml.Marshal(map[string]any{
		"global": map[string]any{"evaluation_interval": "2s"}, "rule_files": []string{rules}, "scrape_configs": []any{monitor.scrapeConfig(h.targets(&service), h.mounter(dir))},
	})
	h.Must(err)
	h.Must(os.WriteFile(filepath.Join(dir, "prometheus.yml"), config, 0o600))
	server := exec.Command("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	server.Dir = dir
	return &Prometheus{h: h, at: Endpoint(h.StartCommand(server).Await(`msg="Listening on" address=(\S+)\s`))}
}

// scrapeConfig does the Prometheus Operator's part.
func (m *serviceMonitor) scrapeConfig(targets []any, mount func(corev1.SecretKeySelector) string) map[string]any {
	type relabeling = map[string]any
	endpoint := m.Spec.Endpoints[0]
	relabelings := []relabeling{
		{"action": "keep", "source_labels": []string{"__meta_kubernetes_endpoint_port_name"}, "regex": endpoint.Port},
		{"source_labels": []string{"__meta_kubernetes_namespace"}, "target_label": "namespace"},
		{"source_labels": []string{"__meta_kubernetes_pod_name"}, "target_label": "pod"},
	}
	for name, value := range m.Spec.Selector.MatchLabels {
		label := metaLabel("service", name)
		relabelings = append(relabelings, relabeling{"action": "keep", "source_labels": []string{label}, "regex": value})
	}
	for _, r := range endpoint.Relabelings {
		relabelings = append(relabelings, relabeling{
			"action": r.Action, "source_labels": r.SourceLabels, "target_label": r.TargetLabel, "replacement": r.Replacement,
		})
	}
	return map[string]any{
		"job_name": m.Metadata.Name, "scrape_interval": endpoint.Interval, "honor_labels": endpoint.HonorLabels, "relabel_configs": relabelings,
		"static_configs": targets, "scheme": endpoint.Scheme,
		"authorization": map[string]string{"credentials_file": mount(endpoint.Authorization.Credentials)},
		"tls_config":    map[string]string{"server_name": endpoint.TLSConfig.ServerName, "ca_file": mount(endpoint.TLSConfig.CA.Secret)},
	}
}

// mounter returns a function that writes a key of one of Simmer's Secrets into dir, and returns the file's path.
func (h *Harness) mounter(dir string) func(corev1.SecretKeySelector) string {
	return func(key corev1.SecretKeySelector) string {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: SystemNamespace, Name: key.Name}}
		h.Eventually("the Secret "+key.Name+" has its "+key.Key, func() error {
			if err := h.Refresh(secret); err != nil || len(secret.Data[key.Key]) > 0 {
				return err
			}
			return errors.New("it is empty")
		})
		path := filepath.Join(dir, key.Name+"-"+key.Key)
		h.Must(os.WriteFile(path, secret.Data[key.Key], 0o600))
		return path
	}
}

// targets does the part of Prometheus's Kubernetes discovery, which Debian's build leaves out.
func (h *Harness) targets(service *corev1.Service) (targets []any) {
	h.t.Helper()
	h.Eventually("the Service leads to every Ready component", func() error {
		var list discoveryv1.EndpointSliceList
		h.Must(h.Client.List(h.Context(), &list, client.InNamespace(SystemNamespace), client.MatchingLabels{discoveryv1.LabelServiceName: service.Name}))
		targets = nil
		for _, pod := range h.podsIn(SystemNamespace, map[string]string{"app.kubernetes.io/name": "simmer"}) {
			if !serving(pod) {
				continue
			}
			at := slices.IndexFunc(list.Items, func(slice discoveryv1.EndpointSlice) bool {
				return len(slice.Ports) == 1 &&
					slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.TargetRef.UID == pod.UID })
			})
			if at < 0 {
				return fmt.Errorf("it has no endpoint for %s", pod.Name)
			}
			port := list.Items[at].Ports[0]
			labels := map[string]string{
				"__meta_kubernetes_namespace": pod.Namespace, "__meta_kubernetes_pod_name": pod.Name, "__meta_kubernetes_endpoint_port_name": *port.Name,
			}
			for kind, own := range map[string]map[string]string{"service": service.Labels, "pod": pod.Labels} {
				for name, value := range own {
					labels[metaLabel(kind, name)] = value
				}
			}
			targets = append(targets, map[string]any{"targets": []Endpoint{At(pod, int(*port.Port))}, "labels": labels})
		}
		return nil
	})
	return targets
}

func metaLabel(kind, name string) string {
	return "__meta_kubernetes_" + kind + "_label_" + strings.NewReplacer(".", "_", "/", "_", "-", "_").Replace(name)
}

func (p *Prometheus) query(expression string) (model.Vector, error) {
	response, err := p.at.Do(p.h.Context(), Request{Path: "/api/v1/query?query=" + url.QueryEscape(expression)})
	if err != nil {
		return nil, err
	}
	if response.Status != http.StatusOK {
		return nil, fmt.Errorf("got %s", response)
	}
	var answer struct{ Data struct{ Result model.Vector } }
	err = json.Unmarshal([]byte(response.Body), &answer)
	return answer.Data.Result, err
}

// Await waits until an expression gives a sample that is a number.
func (p *Prometheus) Await(expression string) {
	p.h.t.Helper()
	p.h.Eventually("Prometheus has an answer to "+expression, func() error {
		samples, err := p.query(expression)
		for _, sample := range samples {
			if !math.IsNaN(float64(sample.Value)) {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("got [%s]", samples))
	})
}

// CreateInSystem creates an object beside Simmer's own, until the test ends.
// It replaces one that a test which was killed has left.
func (h *Harness) CreateInSystem(object client.Object) {
	h.t.Helper()
	object.SetNamespace(SystemNamespace)
	remove := func() { h.Must(client.IgnoreNotFound(h.Client.Delete(h.Context(), object))) }
	remove()
	h.Create(object)
	h.t.Cleanup(remove)
}
