//go:build linux

package simulated

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/injector"
	"simmer.dev/simmer/internal/rpc/principal"
)

const (
	namespace        = "team"
	environment      = "python"
	templateHash     = "5d8f7c9b64"
	runtimeContainer = "runtime"
	podsPerNode      = 100
	// maxPods is how many addresses podIP has.
	maxPods = 15_000
	// creators is how many objects are created at a time.
	creators = 16
)

// A Pool is one Deployment's pods. Nothing replaces those that are claimed.
type Pool struct {
	cluster  *Cluster
	size     int
	fetchers *fetchers
}

// CreatePool does the work of the controllers, the webhook and the kubelets, for so
// many Ready pods. The first goes through the API server. The others are copies
// of it made in etcd, managed fields and all, which saves a minute.
func (c *Cluster) CreatePool(size int) *Pool {
	if size < 1 || size > maxPods {
		c.t.Fatalf("a pool of %d pods: want from 1 to %d", size, maxPods)
	}
	pool := &Pool{cluster: c, size: size, fetchers: c.newFetchers()}
	first := c.inject(c.createOwners(int32(size)))
	first.Name, first.Spec.NodeName = podName(0), nodeName(0)
	c.must(c.client.Create(c.alive, first))
	markReady(first, podIP(0))
	c.must(c.client.Status().Update(c.alive, first))

	original := c.stored("/registry/pods/" + namespace + "/" + first.Name)
	c.each(size, creators, func(ctx context.Context, i int) error {
		uid := first.UID
		if i > 0 {
			uid = uuid.NewUUID()
			if err := c.storeCopy(ctx, original, map[string]string{
				string(first.UID): string(uid), podName(0): podName(i), nodeName(0): nodeName(i), podIP(0).String(): podIP(i).String(),
			}); err != nil {
				return err
			}
		}
		return pool.startFetcher(ctx, i, uid)
	})
	return pool
}

// Each of these is as long for one pod as for another.

func podName(i int) string  { return fmt.Sprintf("%s-%s-%05d", environment, templateHash, i) }
func nodeName(i int) string { return fmt.Sprintf("node-%03d", i/podsPerNode) }
func podIP(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, 64, byte(100 + i/podsPerNode), byte(100 + i%podsPerNode)})
}

// createOwners returns a pod as the ReplicaSet would submit it.
func (c *Cluster) createOwners(replicas int32) *corev1.Pod {
	ctx := c.t.Context()
	c.must(c.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	c.must(c.client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}}))
	labels := map[string]string{api.LabelEnvironment: environment}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: map[string]string{api.AnnotationRuntime: api.RuntimePython}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: runtimeContainer, Image: "python:3.13-slim"}}},
	}
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: environment},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: *template.DeepCopy()},
	}
	c.must(c.client.Create(ctx, deployment))

	template.Labels = maps.Clone(labels)
	template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = templateHash
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: environment + "-" + templateHash, Labels: template.Labels, OwnerReferences: ownedBy(deployment, "Deployment"),
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: *template.DeepCopy()},
	}
	c.must(c.client.Create(ctx, set))
	template.Namespace, template.OwnerReferences = namespace, ownedBy(set, "ReplicaSet")
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

func ownedBy(owner metav1.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}

// inject gives a pod its real size, on which the cost of each write to it depends.
func (c *Cluster) inject(pod *corev1.Pod) *corev1.Pod {
	plain, err := json.Marshal(pod)
	c.must(err)
	result, err := injector.Pod(plain, injector.Settings{CA: c.authority.PEM, FetcherPort: fetcherPort})
	c.must(err)
	operations, err := json.Marshal(result.Patch)
	c.must(err)
	patch, err := jsonpatch.DecodePatch(operations)
	c.must(err)
	patched, err := patch.Apply(plain)
	c.must(err)
	var injected corev1.Pod
	c.must(json.Unmarshal(patched, &injected))
	return &injected
}

// startFetcher gives a pod's fetcher a token that the API server has bound to the pod.
func (p *Pool) startFetcher(ctx context.Context, i int, uid types.UID) error {
	token, err := p.cluster.clientset.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, "default",
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
			Audiences:      []string{principal.TokenAudience},
			BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: podName(i), UID: uid},
		}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return p.fetchers.add(podIP(i), token.Status.Token)
}

func markReady(pod *corev1.Pod, ip netip.Addr) {
	status, now := &pod.Status, metav1.Now()
	status.Phase, status.PodIP, status.StartTime = corev1.PodRunning, ip.String(), &now
	status.InitContainerStatuses, status.ContainerStatuses = running(pod.Spec.InitContainers), running(pod.Spec.Containers)
	for _, kind := range []corev1.PodConditionType{
		corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled,
	} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
}

func running(containers []corev1.Container) (statuses []corev1.ContainerStatus) {
	digest := strings.Repeat("0", 64)
	for _, container := range containers {
		status := corev1.ContainerStatus{
			Name: container.Name, Ready: true, Started: new(true),
			Image: container.Image, ImageID: container.Image + "@sha256:" + digest, ContainerID: "containerd://" + digest,
			State:     corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}},
			Resources: &container.Resources, AllocatedResources: container.Resources.Requests,
		}
		for _, mount := range container.VolumeMounts {
			status.VolumeMounts = append(status.VolumeMounts, corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath})
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// AwaitConnected waits until poolctl has authenticated every fetcher.
func (p *Pool) AwaitConnected() {
	p.cluster.awaitCount("poolctl has authenticated every fetcher", p.size, func() int { return int(p.fetchers.trusted.Load()) })
}

// Handshakes counts the TLS connections that fetchers have been offered.
func (p *Pool) Handshakes() int { return int(p.fetchers.dialled.Load()) }
