package manifests

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	must(t, err)
	return string(content)
}

func TestMonitoringNeedsNoOperatorUnlessAskedFor(t *testing.T) {
	if rendered := render(t); strings.Contains(rendered, "monitoring.coreos.com") || strings.Contains(rendered, "name: OTEL_") {
		t.Error("the default install has monitoring objects, or tracing")
	}
}

func TestAlertsPassTheirCases(t *testing.T) {
	type prometheusRule struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              map[string]any `json:"spec"`
	}
	rendered := render(t, "monitoring.alerts.enabled=true", "monitoring.alerts.labels.release=watcher")
	rule := objects[prometheusRule](t, rendered, "PrometheusRule", 1)["simmer-metrics"]
	if rule.Labels["release"] != "watcher" {
		t.Errorf("got the labels %v, want the one that selects it", rule.Labels)
	}
	rules, err := json.Marshal(rule.Spec)
	must(t, err)
	dir, cases := t.TempDir(), readFile(t, "testdata/alerts.yaml")
	must(t, os.WriteFile(filepath.Join(dir, "alerts.yaml"), rules, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "cases.yaml"), []byte(cases), 0o600))
	for _, args := range [][]string{{"check", "rules", "alerts.yaml"}, {"test", "rules", "cases.yaml"}} {
		promtool := exec.Command("promtool", args...)
		promtool.Dir = dir
		if output, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", promtool, err, output)
		}
	}

	for _, alert := range regexp.MustCompile(`"alert":"(\w+)"`).FindAllStringSubmatch(string(rules), -1) {
		if name := alert[1]; !strings.Contains(cases, "- alertname: "+name+"\n") {
			t.Errorf("%s needs a case in which it fires", name)
		}
	}
}

func TestDashboardReachesGrafanaUnchanged(t *testing.T) {
	with := render(t, "monitoring.dashboard.enabled=true")
	others := strings.Count(render(t), "\nkind: ConfigMap\n")
	dashboard := objects[corev1.ConfigMap](t, with, "ConfigMap", others+1)["simmer-metrics"]
	if diff := cmp.Diff(readFile(t, "chart/monitoring/dashboard.json"), dashboard.Data["simmer.json"]); diff != "" {
		t.Errorf("the dashboard (-file +ConfigMap):\n%s", diff)
	}
	if dashboard.Labels["grafana_dashboard"] != "1" {
		t.Errorf("got the labels %v, want the one that Grafana's sidecar looks for", dashboard.Labels)
	}
}

func TestTracingReachesEveryComponent(t *testing.T) {
	want := []corev1.EnvVar{
		{Name: "OTEL_EXPORTER_OTLP_ENDPOINT", Value: "https://collector:4317"},
		{Name: "OTEL_EXPORTER_OTLP_HEADERS", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: "key"}, Key: "headers",
		}}},
		{Name: "OTEL_EXPORTER_OTLP_PROTOCOL", Value: "grpc"},
	}
	for name, d := range deployments(t,
		"tracing.endpoint=https://collector:4317", "tracing.headersSecretName=key", "tracing.env.OTEL_EXPORTER_OTLP_PROTOCOL=grpc") {
		got := slices.DeleteFunc(d.Spec.Template.Spec.Containers[0].Env, func(v corev1.EnvVar) bool { return !strings.HasPrefix(v.Name, "OTEL_") })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestBadMonitoringValuesAreRefusedByName(t *testing.T) {
	for setting, name := range map[string]string{
		"tracing.endpoint=collector:4318":       "endpoint",
		"tracing.env.GODEBUG=x":                 "GODEBUG",
		"monitoring.serviceMonitor.interval=0s": "interval",
	} {
		if output, err := template(t, setting); err == nil || !strings.Contains(output, name) {
			t.Errorf("--set %s: got %v and %.200q, want an error that names %s", setting, err, output, name)
		}
	}
}
