//go:build e2e

package bench

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/runtimes"
	"simmer.dev/simmer/test/bench/internal/figures"
	"simmer.dev/simmer/test/internal/harness"
)

// kubeletPeriod is how often the kubelet looks at its containers, and how often it probes these.
const kubeletPeriod = time.Second

// A beat follows that period. A pod becomes Ready on it.
type beat struct {
	last time.Time
}

// await returns when the beat is next at phase.
func (b *beat) await(phase time.Duration) {
	time.Sleep((phase + kubeletPeriod - time.Since(b.last)%kubeletPeriod) % kubeletPeriod)
}

// BenchmarkRefill times a pool from the call that claims its pod until the next pod is Ready. The
// reference is a Deployment with no Simmer in it, from the PATCH that takes its pod away.
func BenchmarkRefill(b *testing.B) {
	for _, g := range greeters {
		b.Run(g.language, func(b *testing.B) {
			h := newTidyHarness(b)
			pool := h.Pool(g.environment(), g.runtime, 1)
			plain := plainDeployment(b, h, g, h.Spares(g.environment())[0])
			router := h.Service()
			var pools, plains figures.Samples
			count, kubelet := rounds(20), beat{time.Now()}
			for round := range count {
				_, request := g.deploy(h, round)
				// A sample's length depends on where in the beat it starts, so the rounds are spread evenly over it.
				phase := kubeletPeriod * time.Duration(round) / time.Duration(count)
				pools.Add(timeRefill(b, h, pool, &kubelet, phase, func(*corev1.Pod) { must(b, greet(b.Context(), router, request)) }))
				plains.Add(timeRefill(b, h, plain, &kubelet, phase, func(pod *corev1.Pod) {
					patchLabel(h, pod, appsv1.DefaultDeploymentUniqueLabelKey, "null")
				}))
				removeTakenPods(h)
			}
			b.Logf("pools %.0f\nplains %.0f", pools, plains)
			record(b, figures.Figure{
				Measure: "Time for a pool to replace a claimed pod, " + g.language + ", p50", Unit: "ms", Samples: len(pools),
				Value: pools.Median(), Against: "an idle sidecar and no Simmer", Reference: plains.Median(), AtMost: 1.1,
			})
		})
	}
}

// removeTakenPods keeps them from slowing the kubelet more with each round.
func removeTakenPods(h *harness.Harness) {
	for _, pod := range h.Pods(nil) {
		if pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == "" {
			h.Delete(pod)
		}
	}
	awaitPods(h, 2)
}

// timeRefill has take remove the only pod of a Deployment, and returns how long it is until another is Ready.
func timeRefill(b *testing.B, h *harness.Harness, d *appsv1.Deployment, kubelet *beat, phase time.Duration, take func(*corev1.Pod)) time.Duration {
	ctx, cancel := context.WithTimeout(b.Context(), harness.Patience)
	defer cancel()
	pods := h.Pods(d.Spec.Selector.MatchLabels)
	current := pods[slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != "" })]
	changes, err := h.Client.Watch(ctx, &corev1.PodList{}, client.InNamespace(h.Namespace), client.MatchingLabels(current.Labels),
		// To start from "now", the API server's cache must hear from etcd first, and on an idle cluster it may not.
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	must(b, err)
	defer changes.Stop()

	awaitIdleCores(b)
	kubelet.await(phase)
	start := time.Now()
	take(current)
	for change := range changes.ResultChan() {
		if change.Type == watch.Error {
			b.Fatal(apierrors.FromObject(change.Object))
		}
		if pod, ok := change.Object.(*corev1.Pod); ok && pod.UID != current.UID && isReady(pod) {
			kubelet.last = time.Now()
			return kubelet.last.Sub(start)
		}
	}
	b.Fatalf("the Deployment %s has not replaced its pod", d.Name)
	return 0
}

// plainDeployment runs the same server with the same probe as a pool's pod, beside a native
// sidecar that does nothing. The server's files come from a ConfigMap.
func plainDeployment(b *testing.B, h *harness.Harness, g greeter, model *corev1.Pod) *appsv1.Deployment {
	files := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "loader"}, BinaryData: map[string][]byte{}}
	volume := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: files.Name}}
	row, _ := runtimes.Lookup(string(g.runtime))
	loader := row.Loader()
	must(b, fs.WalkDir(loader, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		key := strings.ReplaceAll(name, "/", "-")
		volume.Items = append(volume.Items, corev1.KeyToPath{Key: key, Path: name})
		files.BinaryData[key], err = fs.ReadFile(loader, name)
		return err
	}))
	h.Create(files)

	return h.Pool("plain", g.runtime, 1, func(d *appsv1.Deployment) {
		template := &d.Spec.Template
		delete(template.Labels, api.LabelEnvironment)
		template.Annotations = nil
		server := &template.Spec.Containers[0]
		server.Command, server.ReadinessProbe = model.Spec.Containers[0].Command, model.Spec.Containers[0].ReadinessProbe
		server.VolumeMounts = []corev1.VolumeMount{{Name: files.Name, MountPath: "/userfunc/.simmer/loader"}}
		template.Spec.Volumes = []corev1.Volume{{Name: files.Name, VolumeSource: corev1.VolumeSource{ConfigMap: volume}}}
		template.Spec.InitContainers = []corev1.Container{{
			Name: "idle", Image: h.Image(harness.Exec), Command: []string{"sleep", "inf"},
			RestartPolicy: new(corev1.ContainerRestartPolicyAlways), SecurityContext: server.SecurityContext,
		}}
		template.Spec.TerminationGracePeriodSeconds = new(int64(1)) // As process 1, sleep ignores SIGTERM.
	})
}
