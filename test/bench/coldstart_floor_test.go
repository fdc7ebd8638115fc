//go:build e2e

package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/internal/rpc"
	"simmer.dev/simmer/runtimes/control"
	"simmer.dev/simmer/test/internal/harness"
)

const (
	twinSocket  = "bench.sock"
	twinAddress = "bench.json"
	twinToken   = "floor"
	twinLoad    = `{"type":"load","dir":"/userfunc/deployarchive","function":"hello","namespace":"floor","revision":"1",` +
		`"token":"` + twinToken + `","concurrency":16,"timeoutMs":60000}` + "\n"
)

// A twin is a copy of a pool's pod whose loader takes its commands from the benchmark. So the
// floor has none of Simmer's control path in it, not even the fetcher, which idles beside it.
type twin struct {
	pod *corev1.Pod
	// volume is where the node keeps the pod's /userfunc.
	volume  string
	control net.Conn
	reports *bufio.Reader
}

func newTwin(h *harness.Harness, model *corev1.Pod) *twin {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "twin-"}, Spec: *model.Spec.DeepCopy()}
	runtime := &pod.Spec.Containers[0]
	runtime.Command = slices.Insert(runtime.Command, 1, "--control", "/userfunc/"+twinAddress)
	h.Create(pod)
	return &twin{pod: pod, volume: filepath.Join("/var/lib/kubelet/pods", string(pod.UID), "volumes/kubernetes.io~empty-dir/simmer-userfunc")}
}

// connect accepts the loader of a pod that is Ready, unless it has already.
func (t *twin) connect(b *testing.B, h *harness.Harness) {
	if t.control != nil {
		return
	}
	must(b, h.Refresh(t.pod))
	// The volume's own path is too long for a socket's address.
	volume, err := os.Open(t.volume)
	must(b, err)
	defer volume.Close()
	address := fmt.Sprintf("/proc/self/fd/%d/%s", volume.Fd(), twinSocket)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
	must(b, err)
	defer listener.Close()
	must(b, os.Chmod(address, 0o666))
	fetcher := control.NewAddress("/userfunc/" + twinSocket)
	must(b, os.WriteFile(filepath.Join(t.volume, twinAddress), fetcher.Encode(), 0o644))

	deadline := time.Now().Add(harness.Patience)
	must(b, listener.SetDeadline(deadline))
	t.control, err = listener.Accept()
	must(b, err)
	b.Cleanup(func() { t.control.Close() })
	must(b, fetcher.Admit(t.control))
	must(b, t.control.SetDeadline(deadline))
	t.reports = bufio.NewReader(t.control)
	must(b, t.expect("spare"))
}

// loadAndCall is the floor: write the file, have it loaded, and call it at the pod's address.
func (t *twin) loadAndCall(ctx context.Context, g greeter) error {
	code := filepath.Join(t.volume, "deployarchive")
	if err := os.Mkdir(code, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(code, g.file), []byte(g.source), 0o644); err != nil {
		return err
	}
	if _, err := io.WriteString(t.control, twinLoad); err != nil {
		return err
	}
	if err := t.expect("loaded"); err != nil {
		return err
	}
	return greet(ctx, harness.At(t.pod, runtimePort), harness.Request{Path: "/", Header: http.Header{rpc.HeaderToken: {twinToken}}})
}

func (t *twin) expect(word string) error {
	report, err := t.reports.ReadString('\n')
	if err == nil && !strings.Contains(report, `"`+word+`"`) {
		return fmt.Errorf("the loader said %s, want %q", report, word)
	}
	return err
}
