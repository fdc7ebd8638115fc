package budget

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func TestPageThatIsTooLargeIsNotDecoded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := "small"
		if strings.Contains(r.URL.Path, "/greedy/") {
			name = strings.Repeat("x", maxResponseBytes)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"ServiceList","items":[{"metadata":{"name":%q}}]}`, name)
	}))
	defer server.Close()
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Service"), meta.RESTScopeNamespace)
	cluster, err := NewClient(&rest.Config{Host: server.URL}, client.Options{Mapper: mapper})
	if err != nil {
		t.Fatal(err)
	}
	ctx := admission.NewContextWithRequest(t.Context(), admission.Request{})
	var services corev1.ServiceList
	if err := cluster.List(ctx, &services, client.InNamespace("greedy")); err == nil || !strings.Contains(err.Error(), "OverBudget") {
		t.Errorf("got the error %v, want OverBudget", err)
	}
	if err := cluster.List(ctx, &services, client.InNamespace("modest")); err != nil || len(services.Items) != 1 {
		t.Errorf("got the error %v and %d Services, want 1", err, len(services.Items))
	}
}
