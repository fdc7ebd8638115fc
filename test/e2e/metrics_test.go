//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/test/internal/harness"
)

func TestPrometheusAnswersTheDashboardAndTheAlerts(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	prometheus := h.Prometheus()
	ours := strings.NewReplacer("NS", fmt.Sprintf("namespace=%q", h.Namespace))
	await := func(expressions ...string) {
		t.Helper()
		for _, expression := range expressions {
			prometheus.Await(ours.Replace(expression))
		}
	}

	// Each call to a single-use function is a cold start.
	h.Pool("python", harness.Python, 3)
	slow := h.Function("slow", "python", harness.Files{"main.py": "import time\ntime.sleep(0.3)\ndef main(): return 'hi'"},
		func(f *v1alpha1.Function) { f.Spec.Scaling.SingleUse = true })
	h.Function("broken", "python", harness.Files{"main.py": "def main(:"})
	route := h.Route("slow")
	h.Route("broken")
	h.Create(&v1alpha1.Trigger{
		ObjectMeta: metav1.ObjectMeta{Name: "idle"},
		Spec:       v1alpha1.TriggerSpec{Function: "slow", Suspend: true, Schedule: &v1alpha1.ScheduleTrigger{Cron: "@daily"}},
	})
	router := h.Routers()[0]
	call := func(name string, status int) {
		t.Helper()
		if response, err := router.Do(h.Context(), harness.Request{Path: h.Path(name)}); err != nil || response.Status != status {
			t.Fatalf("GET %s: got %s and %v, want %d", name, response, err, status)
		}
	}
	await(`simmer_function_cold_starts_total{NS, function="slow"} == 0`)

	// A rate needs a sample from before the calls that it counts.
	for round := 1; round <= 2; round++ {
		call("slow", http.StatusOK)
		call("broken", http.StatusInternalServerError)
		call("unrouted", http.StatusNotFound)
		await(
			fmt.Sprintf(`simmer_function_calls_total{NS, job="simmer-router", function="slow", code="2xx", reason=""} == %d`, round),
			fmt.Sprintf(`simmer_route_requests_total{NS, route="broken", code="5xx", reason=%q} == %d`, api.ReasonSyntaxError, round),
			fmt.Sprintf(`count(simmer_function_cold_start_seconds_count{NS, function="slow", phase=~"wait|claim|fetch|load"} == %d) == 4`, round))
	}
	await(
		`simmer_function_cold_start_seconds_sum{NS, function="slow", phase="load"} >= 0.6`,
		`simmer_function_cold_start_seconds_sum{NS, function="slow", phase="fetch"} > 0`,
		`simmer_function_cold_start_seconds_sum{NS, function="slow", phase="claim"} > 0`,
		`abs(sum(simmer_function_cold_start_seconds_sum{NS}) - sum(simmer_pool_cold_start_seconds_sum{NS, environment="python"})) < 1e-6`,
		`simmer_function_queue_seconds_sum{NS, function="slow"} >= 0.6`,
		`simmer_function_load_failures_total{NS, function="broken", reason="SyntaxError"} == 1`,
		`simmer_function_ready{NS, function="broken", environment="python", reason="SyntaxError"} == 0`,
		`simmer_route_ready{NS, route="slow"} == 1`,
		`simmer_pool_desired_pods{NS} == 3`,
		`simmer_route_requests_total{route="", reason="RouteNotFound"} >= 2`,
		`ALERTS{NS, alertname="SimmerFunctionNotReady", function="broken"}`,
		`count(count by (job) (up == 1)) == 7 unless count(up == 0)`,
		`absent(ALERTS{alertname=~"SimmerNo.+|SimmerReplicaDown"})`)

	for _, query := range dashboardQueries(h) {
		await(query)
	}
	// The alerts' logic has cases of its own. What those cannot show is that the series exist.
	rules, err := os.ReadFile("../../manifests/chart/monitoring/alerts.yaml")
	h.Must(err)
	await(regexp.MustCompile(`\b(simmer_\w+|up\b)\{.*?\}|simmer_\w+`).FindAllString(string(rules), -1)...)

	h.Delete(slow)
	h.Delete(route)
	await(`absent({__name__=~"simmer_.+", NS, function="slow"})`, `absent({__name__=~"simmer_.+", NS, route="slow"})`,
		`simmer_function_calls_total{NS, function="broken"} == 2`)
}

func TestMetricsAreForThoseWhoMayGetThem(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	// The whole of one namespace is not enough.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "scraper"}}
	h.Create(account)
	h.Kubectl("create", "rolebinding", "all", "--clusterrole=cluster-admin", "--serviceaccount="+h.Namespace+":scraper")
	token := strings.TrimSpace(h.Kubectl("create", "token", "scraper"))
	router := h.Replica(harness.Router)
	for shown, want := range map[string]int{"": http.StatusUnauthorized, "made-up": http.StatusUnauthorized, token: http.StatusForbidden} {
		if got := h.Scrape(router, shown); got.Status != want {
			t.Errorf("with the token %.10q: got %.200s, want %d", shown, got, want)
		}
	}

	binding := harness.MetricsReader(h.Namespace, account)
	h.Create(binding)
	t.Cleanup(func() { h.Delete(binding) })
	h.Eventually("the ClusterRole lets it read them", func() error {
		if got := h.Scrape(router, token); !strings.Contains(got.Body, "simmer_router_slots") {
			return fmt.Errorf("got %.200s", got)
		}
		return nil
	})
	plain, err := harness.At(router, 8081).Do(h.Context(), harness.Request{Path: "/metrics", Header: http.Header{"Authorization": {"Bearer " + token}}})
	if err != nil || plain.Status != http.StatusForbidden {
		t.Errorf("without TLS: got %.200s and %v, want 403", plain, err)
	}
}

// dashboardQueries returns the queries of the panels and the variables, as Grafana would send them.
func dashboardQueries(h *harness.Harness) []string {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	text, err := os.ReadFile("../../manifests/chart/monitoring/dashboard.json")
	h.Must(err)
	chosen := strings.NewReplacer("$namespace", h.Namespace, "$function", ".+", "$__rate_interval", "30m")
	h.Must(json.Unmarshal([]byte(chosen.Replace(string(text))), &dashboard))
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, `$1 unless on ($2) vector(1)`))
		}
	}
	if len(queries) == 0 {
		h.Must(errors.New("the dashboard has no queries"))
	}
	return queries
}
