package harness

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// scraperToken is that of an account which may read metrics and nothing else. The
// account stays, since test processes may run side by side.
var scraperToken = sync.OnceValues(func() (string, error) {
	c, err := connect()
	if err != nil {
		return "", err
	}
	ctx := context.Background()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "e2e-scraper"}}
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * time.Hour / time.Second))}}
	err = errors.Join(
		client.IgnoreAlreadyExists(c.Create(ctx, account)),
		client.IgnoreAlreadyExists(c.Create(ctx, MetricsReader(account.Name, account))),
		c.SubResource("token").Create(ctx, account, token))
	return token.Status.Token, err
})

// MetricsReader returns, without creating it, a binding that lets an account read metrics.
func MetricsReader(name string, account *corev1.ServiceAccount) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "simmer-metrics-reader"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
	}
}

// scraper checks no certificate, so that it works while tests replace the CA. Prometheus does check.
var scraper = &http.Client{
	Timeout:   Patience,
	Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
}

// Scrape asks a component's pod for its metrics, with a token unless that is empty.
// All tests share the node's address, so it waits while another's token is reviewed.
func (h *Harness) Scrape(pod *corev1.Pod, token string) (answer Response) {
	h.t.Helper()
	request, err := http.NewRequestWithContext(h.Context(), http.MethodGet, "https://"+string(At(pod, adminPort))+"/metrics", nil)
	h.Must(err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	h.Eventually(pod.Name+" answers a scrape", func() error {
		response, err := scraper.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		answer = Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
		if answer.Status == http.StatusTooManyRequests {
			return errors.New(answer.Body)
		}
		return err
	})
	return answer
}
