// Package templates makes the pods and Services of functions, from the user's
// templates or the built-in ones.
package templates

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/krm/internal/images"
	"simmer.dev/simmer/krm/internal/wire"
)

// Labels and annotations on a function's pods and Service.
const (
	// LabelManagedBy, with the value Manager, sets them apart from those of Porch's own runner.
	LabelManagedBy = "app.kubernetes.io/managed-by"
	Manager        = "simmer-krm"
	// LabelImage holds the image's ID.
	LabelImage = "fn.kpt.dev/image"
	// AnnotationVersion holds the version of the template that an object was made from.
	AnnotationVersion = "fn.kpt.dev/template-version"
	// annotationImage holds a pod's images.Image, in JSON.
	annotationImage = "simmer.dev/krm-image"
)

// Names that Porch's contract fixes.
const (
	keyPod, keyService = "template", "serviceTemplate"
	copyContainer      = "copy-wrapper-server"
	// FunctionContainer runs the wrapper in the function's image.
	FunctionContainer = "function"
)

var (
	//go:embed pod.yaml
	defaultPod string
	//go:embed service.yaml
	defaultService string
)

// Settings are what the runner adds to every template.
type Settings struct {
	WrapperImage    string
	PullSecrets     []string
	Timeout         time.Duration
	MaxMessageBytes int
}

// A Template is a pod and a Service that lack only the function. It never changes.
type Template struct {
	// PodVersion and ServiceVersion change when the result does, and not with a comment.
	PodVersion, ServiceVersion string

	pod     corev1.Pod
	service corev1.Service
}

// Parse reads a ConfigMap's data, in which either key may be missing. Its error
// names each rule of the contract that is broken.
func Parse(data map[string]string, settings Settings) (*Template, error) {
	// Porch's documented template has its annotations outside metadata.
	var pod struct {
		corev1.Pod
		Annotations map[string]string `json:"annotations"`
	}
	t := &Template{}
	if err := yaml.UnmarshalStrict(textOr(data[keyPod], defaultPod), &pod); err != nil {
		return nil, fmt.Errorf("%s is not a Pod: %w", keyPod, err)
	}
	if err := yaml.UnmarshalStrict(textOr(data[keyService], defaultService), &t.service); err != nil {
		return nil, fmt.Errorf("%s is not a Service: %w", keyService, err)
	}
	t.pod = pod.Pod
	if err := errors.Join(checkPod(&t.pod), checkService(&t.service)); err != nil {
		return nil, err
	}
	for key, value := range pod.Annotations {
		if !metav1.HasAnnotation(t.pod.ObjectMeta, key) {
			metav1.SetMetaDataAnnotation(&t.pod.ObjectMeta, key, value)
		}
	}
	t.apply(settings)
	t.PodVersion, t.ServiceVersion = version(t.pod), version(t.service)
	return t, nil
}

func textOr(text, builtIn string) []byte {
	if strings.TrimSpace(text) == "" {
		return []byte(builtIn)
	}
	return []byte(text)
}

func (t *Template) apply(settings Settings) {
	spec := &t.pod.Spec
	// The wrapper is of the runner's release, whichever image the template names.
	if copier := named(spec.InitContainers, copyContainer); copier != nil {
		copier.Image = settings.WrapperImage
	}
	for _, secret := range settings.PullSecrets {
		if reference := (corev1.LocalObjectReference{Name: secret}); !slices.Contains(spec.ImagePullSecrets, reference) {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, reference)
		}
	}
	if spec.TerminationGracePeriodSeconds == nil {
		spec.TerminationGracePeriodSeconds = new(int64(settings.Timeout/time.Second) + 5)
	}
	// A caller is told why a container stopped.
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].TerminationMessagePolicy = cmp.Or(containers[i].TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
		}
	}
	function := named(spec.Containers, FunctionContainer)
	function.Image = ""
	function.Env = append(function.Env, corev1.EnvVar{Name: wire.EnvTimeout, Value: settings.Timeout.String()})
	function.Args = append(function.Args,
		"--port", strconv.Itoa(wire.WrapperPort), "--max-request-body-size", strconv.Itoa(settings.MaxMessageBytes), "--")
}

// PullSecrets names the Secrets that the pods pull with.
func (t *Template) PullSecrets() []string {
	var names []string
	for _, secret := range t.pod.Spec.ImagePullSecrets {
		names = append(names, secret.Name)
	}
	return names
}

// Pod returns an image's nth pod. The same arguments give the same name, so that
// neither a stale cache nor a second runner can make it twice.
func (t *Template) Pod(image images.Image, n int) *corev1.Pod {
	pod, id := t.pod.DeepCopy(), image.ID()
	pod.ObjectMeta = identify(pod.ObjectMeta, fmt.Sprintf("%s-%s-%d", id, t.PodVersion, n), id, t.PodVersion)
	pod.Annotations[annotationImage] = string(mustMarshal(image))
	function := named(pod.Spec.Containers, FunctionContainer)
	function.Image = image.Pinned
	function.Env = append(function.Env, corev1.EnvVar{Name: wire.EnvFunction, Value: id})
	for _, arg := range image.Command {
		// The kubelet expands $(NAME) and $$ in a pod's arguments, though not in an image's.
		function.Args = append(function.Args, strings.ReplaceAll(arg, "$", "$$"))
	}
	return pod
}

// ImageOf returns the image that Pod was given.
func ImageOf(pod *corev1.Pod) (image images.Image, ok bool) {
	ok = json.Unmarshal([]byte(pod.Annotations[annotationImage]), &image) == nil && image.ID() == pod.Labels[LabelImage]
	return image, ok
}

// MemoryLimit returns that of the function's container, or else the pod's. It is zero if there is none.
func MemoryLimit(pod *corev1.Pod) *resource.Quantity {
	var limits corev1.ResourceList
	if function := named(pod.Spec.Containers, FunctionContainer); function != nil {
		limits = function.Resources.Limits
	}
	if limits.Memory().IsZero() && pod.Spec.Resources != nil {
		limits = pod.Spec.Resources.Limits
	}
	return limits.Memory()
}

// Service returns the Service of the image with the given ID.
func (t *Template) Service(id string) *corev1.Service {
	service := t.service.DeepCopy()
	service.ObjectMeta = identify(service.ObjectMeta, id, id, t.ServiceVersion)
	service.Spec.Selector = map[string]string{LabelImage: id}
	return service
}

// identify keeps only the labels and annotations of a template's metadata.
func identify(own metav1.ObjectMeta, name, id, version string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name, Labels: own.Labels, Annotations: own.Annotations}
	metav1.SetMetaDataLabel(&meta, LabelManagedBy, Manager)
	metav1.SetMetaDataLabel(&meta, LabelImage, id)
	metav1.SetMetaDataAnnotation(&meta, AnnotationVersion, version)
	return meta
}

func named(containers []corev1.Container, name string) *corev1.Container {
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
		return &containers[i]
	}
	return nil
}

func version(object any) string {
	sum := sha256.Sum256(mustMarshal(object))
	return fmt.Sprintf("%x", sum[:4])
}

func mustMarshal(object any) []byte {
	text, err := json.Marshal(object)
	if err != nil {
		panic(err) // These types always encode.
	}
	return text
}
