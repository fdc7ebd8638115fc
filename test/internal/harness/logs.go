package harness

import (
	"io"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
)

// KeepLogs follows the logs of running pods. read returns all that has arrived, even if the pods have been deleted.
func (h *Harness) KeepLogs(pods []*corev1.Pod) (read func() string) {
	h.t.Helper()
	cluster, err := config.GetConfig()
	h.Must(err)
	core, err := corev1client.NewForConfig(cluster)
	h.Must(err)
	var copies []string
	for _, pod := range pods {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			options := &corev1.PodLogOptions{Container: container.Name, Follow: true}
			log, err := core.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(h.t.Context())
			h.Must(err)
			file, err := os.CreateTemp(h.t.TempDir(), "log")
			h.Must(err)
			copies = append(copies, file.Name())
			go func() {
				defer file.Close()
				defer log.Close()
				_, _ = io.Copy(file, log) // It ends with the container, or with the test.
			}()
		}
	}
	return func() string {
		var logs strings.Builder
		for _, name := range copies {
			text, err := os.ReadFile(name)
			h.Must(err)
			logs.Write(text)
		}
		return logs.String()
	}
}
