package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"simmer.dev/simmer/api/v1alpha1"
)

// KEDA is the group and version of the objects that scale a connector.
var KEDA = schema.GroupVersion{Group: "keda.sh", Version: "v1alpha1"}

// connectorImages holds, by type of queue, the images that Fission's chart has named since January 2026.
var connectorImages = map[string]string{
	"aws-kinesis-stream": "ghcr.io/fission/keda-aws-kinesis-http-connector:v0.19",
	"aws-sqs-queue":      "ghcr.io/fission/keda-aws-sqs-http-connector:v0.20",
	"gcp-pubsub":         "ghcr.io/fission/keda-gcp-pubsub-http-connector:v0.14",
	"kafka":              "ghcr.io/fission/keda-kafka-http-connector:v0.20",
	"nats-jetstream":     "ghcr.io/fission/keda-nats-jetstream-http-connector:v0.12",
	"rabbitmq":           "ghcr.io/fission/keda-rabbitmq-http-connector:v0.17",
	"redis":              "ghcr.io/fission/keda-redis-http-connector:v0.10",
	"stan":               "ghcr.io/fission/keda-nats-streaming-http-connector:v0.20",
}

// A queue is what a connector needs to know of a MessageQueueTrigger.
type queue struct {
	kind, image string
	// scaled is false for a trigger that Fission ran itself, without KEDA.
	scaled   bool
	metadata map[string]string
	secret   string
	// secretKeys is empty if the Secret is not in the input.
	secretKeys []string
	// settings are the ScaledObject's own.
	settings map[string]any
}

// queueTrigger makes an internal Route, and a connector that posts each message to it.
func (c *converter) queueTrigger(d *document) {
	q := c.readQueue(d)
	// Fission's own connector, which may be running, has the trigger's name.
	name := strings.ReplaceAll(d.key.Name, ".", "-") + "-connector"
	route := v1alpha1.RouteSpec{Internal: true, Path: "/queues/" + d.key.Name, Methods: []string{http.MethodPost}}
	c.setTargets(d, &route, readTarget(d.spec.child("functionref")))
	pod := q.connectorPod(d, fmt.Sprintf("http://simmer-router-internal.%s.svc/%s%s", c.SystemNamespace, d.key.Namespace, route.Path))
	if d.skipped != nil {
		return
	}

	c.emit(&v1alpha1.Route{ObjectMeta: d.meta(d.key.Namespace, c.takeName("Route", d.key.Namespace, name)), Spec: route})
	meta := d.meta(d.key.Namespace, c.takeName(kindDeployment, d.key.Namespace, name))
	deployment := newApplication(meta, pod)
	c.emitCaller(deployment)
	if q.scaled {
		c.emitScaler(q, deployment)
		d.report(Check, "", "the Deployment %s reads the queue, and needs KEDA; until you delete this trigger, Fission's connector reads it too", meta.Name)
		return
	}
	deployment.Spec.Replicas = new(int32(0))
	d.report(Check, "", "its brokers are in Fission's chart, so the Deployment %s has no pods: give it BOOTSTRAP_SERVERS and CONSUMER_GROUP, and scale it up", meta.Name)
}

func (c *converter) readQueue(d *document) queue {
	spec := d.spec
	q := queue{kind: cmp.Or(spec.text("messageQueueType"), "kafka"), metadata: read[map[string]string](spec, "metadata"), secret: spec.text("secret")}
	q.settings = map[string]any{}
	for _, name := range []string{"pollingInterval", "cooldownPeriod", "minReplicaCount", "maxReplicaCount"} {
		if value := read[*int32](spec, name); value != nil {
			q.settings[name] = int64(*value)
		}
	}
	runner := spec.text("mqtkind")
	q.scaled = runner == "keda" || runner == "" && len(q.metadata) > 0
	q.image = cmp.Or(c.ConnectorImages[q.kind], connectorImages[q.kind])
	switch {
	case !q.scaled && q.kind != "kafka":
		d.skip("Fission reads queues of the type %q itself, and has no connector for them", q.kind)
	case q.image == "":
		d.skip("no connector is known for queues of the type %q; name one with --connector-image %s=IMAGE", q.kind, q.kind)
	case c.ConnectorImages[q.kind] == "":
		d.report(Check, "", "the connector's image is %s; if your Fission runs another, name it with --connector-image %s=IMAGE", q.image, q.kind)
	}
	if q.secret == "" {
		return q
	}
	if secret := c.secrets[types.NamespacedName{Namespace: d.key.Namespace, Name: q.secret}]; secret != nil {
		q.secretKeys, secret.consulted = secretKeys(secret.Content), true
	} else {
		spec.report(Check, "secret", "the keys of the Secret %s are not known, so KEDA gets none, and the connector gets them under their own names; add it with another -f", q.secret)
	}
	return q
}

// secretKeys returns the names of a Secret's entries.
func secretKeys(secret map[string]any) []string {
	data, _ := secret["data"].(map[string]any)
	text, _ := secret["stringData"].(map[string]any)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(data)), maps.Keys(text))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (q queue) connectorPod(d *document, endpoint string) corev1.PodSpec {
	spec := d.spec
	variables := map[string]corev1.EnvVar{
		"HTTP_ENDPOINT":  {Value: endpoint},
		"SOURCE_NAME":    {Value: d.key.Name},
		"TOPIC":          {Value: spec.text("topic")},
		"RESPONSE_TOPIC": {Value: spec.text("respTopic")},
		"ERROR_TOPIC":    {Value: spec.text("errorTopic")},
		"MAX_RETRIES":    {Value: strconv.Itoa(int(spec.number("maxRetries")))},
		"CONTENT_TYPE":   {Value: cmp.Or(spec.text("contentType"), "application/json")},
	}
	for _, key := range slices.Sorted(maps.Keys(q.metadata)) {
		variables[variableName(key)] = corev1.EnvVar{Value: q.metadata[key]}
	}
	secret := corev1.LocalObjectReference{Name: q.secret}
	for _, key := range q.secretKeys {
		variables[variableName(key)] = corev1.EnvVar{ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: secret, Key: key},
		}}
	}
	container := corev1.Container{Name: "connector", Image: q.image}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: variables[name].Value, ValueFrom: variables[name].ValueFrom})
	}
	if q.secret != "" && len(q.secretKeys) == 0 {
		container.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: secret}}}
	}

	pod, own := corev1.PodSpec{Containers: []corev1.Container{container}}, readPodSpec(spec)
	for i := range own.Containers {
		if own.Containers[i].Name == d.key.Name {
			own.Containers[i].Name = container.Name
		}
	}
	mergePod(d, &pod, own)
	finishPod(d, &pod)
	return pod
}

var (
	capitalizedWord = regexp.MustCompile(`\B[A-Z][a-z]`)
	endOfWord       = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// variableName spells a key as the connectors read it: awsAccessKeyID is AWS_ACCESS_KEY_ID.
func variableName(key string) string {
	return strings.ToUpper(endOfWord.ReplaceAllString(capitalizedWord.ReplaceAllString(key, "_$0"), "${1}_$2"))
}

// emitScaler adds the objects by which KEDA sizes a connector to its queue.
func (c *converter) emitScaler(q queue, connector *appsv1.Deployment) {
	metadata := map[string]any{}
	for key, value := range q.metadata {
		metadata[key] = value
	}
	trigger := map[string]any{"type": q.kind, "metadata": metadata}
	if len(q.secretKeys) > 0 {
		var refs []any
		for _, key := range q.secretKeys {
			refs = append(refs, map[string]any{"parameter": key, "name": q.secret, "key": key})
		}
		c.emit(kedaObject("TriggerAuthentication", connector.ObjectMeta, map[string]any{"secretTargetRef": refs}))
		trigger["authenticationRef"] = map[string]any{"name": connector.Name}
	}
	spec := map[string]any{"scaleTargetRef": map[string]any{"name": connector.Name}, "triggers": []any{trigger}}
	maps.Copy(spec, q.settings)
	c.emitCaller(kedaObject("ScaledObject", connector.ObjectMeta, spec))
}

func kedaObject(kind string, meta metav1.ObjectMeta, spec map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	object.SetGroupVersionKind(KEDA.WithKind(kind))
	object.SetNamespace(meta.Namespace)
	object.SetName(meta.Name)
	object.SetLabels(meta.Labels)
	object.SetAnnotations(meta.Annotations)
	return object
}

// newApplication returns a Deployment that is not a pool.
func newApplication(meta metav1.ObjectMeta, pod corev1.PodSpec) *appsv1.Deployment {
	selector := map[string]string{"app.kubernetes.io/name": meta.Name}
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: selector},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: overlay(meta.Labels, selector), Annotations: maps.Clone(meta.Annotations)},
			Spec:       pod,
		},
	}}
}
