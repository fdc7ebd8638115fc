package injector

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/pooltemplate"
)

// addToPod is pooltemplate.Add, and also records the operations that do the same.
func (p *patch) addToPod(pod *corev1.PodTemplateSpec, add v1alpha1.PodPatch) {
	before := *pod
	pooltemplate.Add(pod, add)
	p.editMap("/metadata/labels", before.Labels, pod.Labels)
	p.editMap("/metadata/annotations", before.Annotations, pod.Annotations)
	was, is := &before.Spec, &pod.Spec
	p.editMap("/spec/nodeSelector", was.NodeSelector, is.NodeSelector)
	if added := is.ImagePullSecrets[len(was.ImagePullSecrets):]; len(added) > 0 {
		appendTo(p, "/spec/imagePullSecrets", was.ImagePullSecrets, added...)
	}
	if added := is.Tolerations[len(was.Tolerations):]; len(added) > 0 {
		appendTo(p, "/spec/tolerations", was.Tolerations, added...)
	}
	if is.RuntimeClassName != was.RuntimeClassName {
		p.set("/spec/runtimeClassName", *is.RuntimeClassName)
	}
}

// overrideResources lays a Policy's amounts over those that the pool asked for.
func (p *plan) overrideResources(resources v1alpha1.SidecarResources) {
	p.override(&p.cpu, corev1.ResourceCPU, api.AnnotationFetcherCPU, resources)
	p.override(&p.memory, corev1.ResourceMemory, api.AnnotationFetcherMemory, resources)
}

func (p *plan) override(a *resourceRange, name corev1.ResourceName, annotation string, resources v1alpha1.SidecarResources) {
	if request, ok := resources.Requests[name]; ok {
		a.request = request.DeepCopy()
		if a.request.Cmp(a.limit) > 0 {
			a.limit = a.request
		}
	}
	limit, ok := resources.Limits[name]
	if !ok {
		return
	}
	a.limit = limit.DeepCopy()
	a.request = lesser(a.request, a.limit)
	if _, asked := p.pod.Annotations[annotation]; asked {
		p.warnings = append(p.warnings, fmt.Sprintf("annotation %s does not set the sidecar's limit: a Policy sets it to %s", annotation, &a.limit))
	}
}
