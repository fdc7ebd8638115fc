package migrate

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
	"simmer.dev/simmer/cmd/simmer/internal/workload"
)

const defaultContainerPort = 8888

// containerFunction converts a function that is a whole image. The image gets a pool of
// its own, and the Function has no source: it runs the container's command.
func (c *converter) containerFunction(d *document, strategy fields) {
	// Fission's CLI writes these for every function, and this executor reads none of them.
	d.spec.ignore("environment", "package", "concurrency", "requestsPerPod", "onceOnly", "retainPods")
	fn := newFunction(d, strategy, executorContainer)
	pod, objects := readContainerPod(d)
	if d.skipped != nil {
		return
	}

	container := &pod.Containers[0]
	hasVariables := len(container.Env) > 0 || len(container.EnvFrom) > 0
	container.EnvFrom = slices.Concat(objects, container.EnvFrom)
	template := &corev1.PodTemplateSpec{Spec: pod}
	template.Annotations = overlay(d.annotations, map[string]string{api.AnnotationContainer: container.Name})
	w := workload.Workload{
		Namespace: d.key.Namespace, Template: template, Command: c.Commands[d.key.Name], Port: defaultContainerPort,
		Cluster: c.Cluster, ReadImage: c.ReadImage,
	}
	if len(container.Ports) > 0 {
		w.Port = container.Ports[0].ContainerPort
	}
	server, err := workload.Resolve(c.ctx, w)
	if err != nil {
		d.skip("%s; give it with --command '%s=COMMAND'", oneLine(err), d.key.Name)
		return
	}
	server.ApplyTo(&fn.Spec)
	for _, caveat := range server.Caveats {
		d.report(Check, "", "%s", caveat)
	}
	// A Function follows the changes of its objects, as Fission does. But its variables
	// would win over the container's, which could not refer to them either.
	if !hasVariables {
		fn.Spec.EnvFrom, container.EnvFrom = objects, nil
	} else if len(objects) > 0 {
		d.report(Changed, "", "its secrets and configmaps are variables of its pool, so restart that Deployment when they change")
	}

	env := &environment{doc: d, marks: pool.Marks{Runtime: api.RuntimeExec, Port: server.LoaderPort, FetcherPort: server.FetcherPort}}
	deployment, err := c.newPool(env, d.meta(d.key.Namespace, d.key.Name), pod, 1)
	if err != nil {
		d.skip("%v", err)
		return
	}
	d.report(Changed, "", "its image gets a pool, the Deployment %s, with one spare pod; the container's probes and hooks do not run", deployment.Name)
	if len(container.Command) == 0 && server.CommandFrom != "" {
		d.report(Changed, "", "its command is copied from its image, so change spec.command if a later image has another")
	}
	fn.Spec.Environment = deployment.Name
	c.functions[d.key] = true
	c.emit(fn)
}

// readContainerPod returns the pod with the function's container first. It also returns the
// function's Secrets and ConfigMaps, which this executor gives as variables and not as files.
func readContainerPod(d *document) (pod corev1.PodSpec, objects []corev1.EnvFromSource) {
	for _, mount := range readMounts(d, "configmaps", "ConfigMap") {
		objects = append(objects, corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: mount.Name}}})
	}
	for _, mount := range readMounts(d, "secrets", "Secret") {
		objects = append(objects, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: mount.Name}}})
	}
	own := readOwnPod(d)
	pod = own.pod
	if len(pod.Containers) == 0 {
		d.skip("its podspec has no container")
		return pod, nil
	}
	if at := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == d.key.Name }); at > 0 {
		pod.Containers[0], pod.Containers[at] = pod.Containers[at], pod.Containers[0]
	}
	pod.TerminationGracePeriodSeconds = cmp.Or(pod.TerminationGracePeriodSeconds, new(int64(gracePeriodSeconds)))
	mergeContainer(d, &pod, own.container)
	finishPod(d, &pod)
	return pod, objects
}

// oneLine fits an error that has several causes into a line of the report.
func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }
