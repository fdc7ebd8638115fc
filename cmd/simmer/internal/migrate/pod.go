package migrate

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// fissionSidecar names the container that Fission adds, which a podspec may adjust.
const fissionSidecar = "fetcher"

// readPodSpec reads the field podspec, less what applies only to Fission's own pods.
func readPodSpec(parent fields) corev1.PodSpec {
	pod := read[corev1.PodSpec](parent, "podspec")
	pod.Containers = slices.DeleteFunc(pod.Containers, func(container corev1.Container) bool {
		if container.Name == fissionSidecar {
			parent.report(Lost, "podspec", "the settings of Fission's container %q; annotations on the pool set the resources of Simmer's", fissionSidecar)
		}
		return container.Name == fissionSidecar
	})

	pod.ServiceAccountName, pod.DeprecatedServiceAccount = cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount), ""
	if strings.HasPrefix(pod.ServiceAccountName, "fission-") {
		parent.report(Lost, "podspec", "the ServiceAccount %s is Fission's, and goes when Fission does; give the pool one of your own", pod.ServiceAccountName)
		pod.ServiceAccountName = ""
	}
	if names := privileges(&pod); len(names) > 0 {
		parent.report(Check, "podspec", "recent releases of Fission ignore or refuse %s, but here it takes effect", strings.Join(names, ", "))
	}
	return pod
}

// privileges lists the settings that give a pod rights beyond its own containers.
func privileges(pod *corev1.PodSpec) []string {
	var names []string
	for name, has := range map[string]bool{
		"serviceAccountName": pod.ServiceAccountName != "",
		"hostPID":            pod.HostPID,
		"hostIPC":            pod.HostIPC,
		"hostPath":           slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }),
		"privileged": slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
			return c.SecurityContext != nil && c.SecurityContext.Privileged != nil && *c.SecurityContext.Privileged
		}),
	} {
		if has {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// mergeContainer lays container over the pod's first.
func mergeContainer(d *document, pod *corev1.PodSpec, container corev1.Container) {
	container.Name = pod.Containers[0].Name
	mergePod(d, pod, corev1.PodSpec{Containers: []corev1.Container{container}})
}

// mergePod lays top over pod, whose first container stays first. Containers,
// variables and volumes merge by name, and the other lists that Fission joins are joined.
func mergePod(d *document, pod *corev1.PodSpec, top corev1.PodSpec) {
	first := pod.Containers[0]
	if len(top.Containers) == 0 {
		top.Containers = []corev1.Container{{Name: first.Name}} // null would delete them all
	}
	top.Tolerations = slices.Concat(pod.Tolerations, top.Tolerations)
	for i := range top.Containers {
		if container := &top.Containers[i]; container.Name == first.Name {
			container.EnvFrom = slices.Concat(first.EnvFrom, container.EnvFrom)
			// A variable may refer to those before it, and has only one source.
			container.Env = append(slices.DeleteFunc(slices.Clone(first.Env), func(old corev1.EnvVar) bool {
				return slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == old.Name })
			}), container.Env...)
			pod.Containers[0].Env = nil
		}
	}
	merged, err := strategicMerge(pod, &top)
	if err != nil {
		d.skip("its pod's settings cannot be merged: %v", err)
		return
	}
	at := slices.IndexFunc(merged.Containers, func(c corev1.Container) bool { return c.Name == first.Name })
	merged.Containers = slices.Concat(merged.Containers[at:at+1], merged.Containers[:at], merged.Containers[at+1:])
	*pod = merged
}

func strategicMerge(bottom, top *corev1.PodSpec) (merged corev1.PodSpec, err error) {
	original, err := json.Marshal(bottom)
	if err != nil {
		return merged, err
	}
	patch, err := json.Marshal(top)
	if err != nil {
		return merged, err
	}
	original, err = strategicpatch.StrategicMergePatch(original, patch, merged)
	if err != nil {
		return merged, err
	}
	err = json.Unmarshal(original, &merged)
	return merged, err
}

// finishPod takes out of a merged pod what relied on Fission's part of it.
func finishPod(d *document, pod *corev1.PodSpec) {
	if pod.ServiceAccountName == "" && pod.AutomountServiceAccountToken == nil {
		pod.AutomountServiceAccountToken = new(false)
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			container := &containers[i]
			if container.Image == "" {
				d.skip("the container %q has no image", container.Name)
			}
			container.VolumeMounts = slices.DeleteFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
				missing := !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
				if missing {
					d.report(Lost, "", "the container %q mounts the volume %q, which is Fission's own or does not exist", container.Name, mount.Name)
				}
				return missing
			})
			for _, variable := range container.Env {
				scanText(d, "the variable "+variable.Name, variable.Value, codeHazards)
			}
		}
	}
}

// namespacedNeeds lists the objects that a pod looks for in its own namespace.
func namespacedNeeds(pod *corev1.PodSpec) []string {
	needs := sets.New[string]()
	if pod.ServiceAccountName != "" {
		needs.Insert("ServiceAccount " + pod.ServiceAccountName)
	}
	for _, secret := range pod.ImagePullSecrets {
		needs.Insert("Secret " + secret.Name)
	}
	for _, volume := range pod.Volumes {
		switch {
		case volume.Secret != nil:
			needs.Insert("Secret " + volume.Secret.SecretName)
		case volume.ConfigMap != nil:
			needs.Insert("ConfigMap " + volume.ConfigMap.Name)
		case volume.PersistentVolumeClaim != nil:
			needs.Insert("PersistentVolumeClaim " + volume.PersistentVolumeClaim.ClaimName)
		case volume.Projected != nil:
			needs.Insert("the sources of volume " + volume.Name)
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				needs.Insert("Secret " + from.SecretRef.Name)
			} else if from.ConfigMapRef != nil {
				needs.Insert("ConfigMap " + from.ConfigMapRef.Name)
			}
		}
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				needs.Insert("Secret " + from.SecretKeyRef.Name)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				needs.Insert("ConfigMap " + from.ConfigMapKeyRef.Name)
			}
		}
	}
	return sets.List(needs)
}
