//go:build e2e && soak

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/test/internal/harness"
)

// The tests of lost nodes prove nothing unless each fault does what it says.
func TestSoakWorkersFailAsTheySay(t *testing.T) {
	h := harness.New(t)
	began := time.Now()
	workers := h.Workers(2)
	t.Logf("Two workers were ready after %s.", time.Since(began).Round(100*time.Millisecond))
	h.Kubectl("get", "lease", workers[0].Name, workers[1].Name, "--namespace=kube-node-lease")
	h.EnforcePolicies()
	server := func(name string, node *harness.ClusterNode) *corev1.Pod {
		h.OnlyOn(node)
		template := h.NewPool(name, harness.Exec, 1).Spec.Template
		pod := &corev1.Pod{Spec: template.Spec}
		pod.Name, pod.Labels = name, map[string]string{"app": name}
		pod.Spec.Containers[0].Command = []string{"httpd", "-f", "-p", "8000"}
		h.Create(pod)
		h.Kubectl("wait", "pod/"+name, "--for=condition=Ready", "--timeout="+harness.Patience.String())
		h.Must(h.Refresh(pod))
		if pod.Spec.NodeName != node.Name {
			t.Fatalf("%s is on %s, want %s", name, pod.Spec.NodeName, node.Name)
		}
		return pod
	}
	worker := workers[0]
	pod, peer := server("server", worker), server("peer", workers[1])
	becomes := func(want string) {
		t.Helper()
		h.Eventually("the pod "+want, func() error {
			if got := behaviour(string(harness.At(pod, 8000))); got != want {
				return fmt.Errorf("it %s", got)
			}
			return nil
		})
	}
	peerGets := func(want string) {
		t.Helper()
		h.Eventually("the peer gets "+want, func() error {
			output, _ := h.Try("kubectl", "exec", peer.Name, "--", "wget", "-T", "2", "-O-", harness.At(pod, 8000).URL("/"))
			if !strings.Contains(output.Stderr, want) {
				return errors.New(output.Stderr)
			}
			return nil
		})
	}
	becomes("answers")
	peerGets("404")

	heal := h.Cut(pod, peer)
	peerGets("timed out")
	heal()
	resume := worker.PausePolicies()
	h.Create(&networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "closed"},
		Spec:       networkingv1.NetworkPolicySpec{PodSelector: metav1.LabelSelector{MatchLabels: pod.Labels}},
	})
	peerGets("404")
	resume()
	peerGets("refused")
	h.Kubectl("delete", "networkpolicy", "closed")
	becomes("answers")

	worker.Freeze()
	becomes("only connects")
	worker.Thaw()
	becomes("answers")
	worker.Cut()
	becomes("is silent")
	worker.Join()
	becomes("answers")

	// share returns the percentage of a core that a busy loop gets.
	share := func() (percent float64) {
		t.Helper()
		_, err := fmt.Sscan(worker.Run("bash", "-c", `TIMEFORMAT=%P; { time timeout 2 sh -c 'while :; do :; done'; } 2>&1 || true`), &percent)
		h.Must(err)
		return percent
	}
	feed := worker.Starve()
	starved := share()
	becomes("answers")
	feed()
	fed := share()
	t.Logf("A process got %.1f%% of a core on the starved node, and then %.1f%%.", starved, fed)
	if starved > 10 || fed <= 10 {
		t.Error("want at most 10%, and then more")
	}

	resume = worker.PauseKubelet()
	if _, err := h.Try("kubectl", "logs", pod.Name, "--request-timeout=2s"); err == nil {
		t.Error("a paused kubelet served logs")
	}
	becomes("answers")
	resume()
	h.Kubectl("logs", pod.Name)

	worker.Kill()
	becomes("is silent")
	worker.Start()
	restarted := func(count int32) {
		t.Helper()
		h.Kubectl("wait", "pod/"+pod.Name, fmt.Sprintf("--for=jsonpath={.status.containerStatuses[0].restartCount}=%d", count), "--timeout="+harness.Patience.String())
		h.Must(h.Refresh(pod))
	}
	restarted(1)
	becomes("answers")
	h.Kill(pod, harness.RuntimeContainer)
	restarted(2)
	worker.Freeze() // The harness must clean up after this too.
}

// behaviour says what an HTTP server does within a second.
func behaviour(address string) string {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if os.IsTimeout(err) {
		return "is silent"
	} else if err != nil {
		return "fails: " + err.Error()
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	if _, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil {
		return "only connects"
	}
	return "answers"
}
