package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/fieldcheck"
)

var (
	modes       = []v1alpha1.PolicyMode{v1alpha1.PolicyEnforce, v1alpha1.PolicyWarn, v1alpha1.PolicyAudit}
	sourceKinds = []v1alpha1.SourceKind{"files", "archive", "configMap", "url", "oci", "git", "upload", "command"}
)

// Validate returns all that is wrong with a Policy. It repeats the schema's
// checks where a file that the API server never saw could go wrong unnoticed.
func Validate(policy *v1alpha1.Policy) field.ErrorList {
	spec, at := &policy.Spec, field.NewPath("spec")
	errs := slices.Concat(
		metavalidation.ValidateLabelSelector(&spec.NamespaceSelector, metavalidation.LabelSelectorValidationOptions{}, at.Child("namespaceSelector")),
		fieldcheck.OneOf(at.Child("mode"), modeOf(policy), modes...),
		entries(at.Child("pools", "images"), spec.Pools.Images, checkImageEntry),
		validateSidecar(&spec.Injection.Sidecar, at.Child("injection", "sidecar")),
		validatePod(&spec.Injection.Pod, at.Child("injection", "pod")),
		entries(at.Child("sources", "hosts"), spec.Sources.Hosts, checkHostEntry),
		entries(at.Child("sources", "registries"), spec.Sources.Registries, checkImageEntry),
		entries(at.Child("builds", "images"), spec.Builds.Images, checkImageEntry),
		entries(at.Child("routes", "hosts"), spec.Routes.Hosts, checkRouteHostEntry),
		entries(at.Child("routes", "prefixes"), spec.Routes.Prefixes, checkPrefixEntry),
		entries(at.Child("connections", "hosts"), spec.Connections.Hosts, checkHostEntry),
	)
	for i, kind := range spec.Sources.Kinds {
		errs = append(errs, fieldcheck.OneOf(at.Child("sources", "kinds").Index(i), kind, sourceKinds...)...)
	}
	limits, at := spec.Limits.DeepCopy(), at.Child("limits")
	errs = append(errs, apivalidation.ValidateNonnegativeField(int64(limits.MaxInstances), at.Child("maxInstances"))...)
	if limits.Timeout != nil && limits.Timeout.Duration <= 0 {
		errs = append(errs, field.Invalid(at.Child("timeout"), limits.Timeout.Duration.String(), "must be above zero"))
	}
	if limits.SourceSize != nil && limits.SourceSize.CmpInt64(1) < 0 {
		errs = append(errs, field.Invalid(at.Child("sourceSize"), limits.SourceSize.String(), "must be a number of bytes, such as 50Mi"))
	}
	return errs
}

func entries(at *field.Path, list []string, check func(string) error) (errs field.ErrorList) {
	for i, entry := range expand(list, "namespace") {
		if err := check(entry); err != nil {
			errs = append(errs, field.Invalid(at.Index(i), list[i], err.Error()))
		}
	}
	return errs
}

// sidecarFloors are the lowest limits. They catch a mistaken unit, such as 128m of memory.
var sidecarFloors = map[corev1.ResourceName]string{corev1.ResourceCPU: "10m", corev1.ResourceMemory: "16Mi"}

func validateSidecar(sidecar *v1alpha1.SidecarPatch, at *field.Path) (errs field.ErrorList) {
	if _, err := name.ParseReference(sidecar.Image); sidecar.Image != "" && err != nil {
		errs = append(errs, field.Invalid(at.Child("image"), sidecar.Image, "must be a reference such as registry.example/simmer-fetcher@sha256:DIGEST"))
	}
	if sidecar.ImagePullPolicy != "" {
		errs = append(errs, fieldcheck.OneOf(at.Child("imagePullPolicy"), sidecar.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)...)
	}
	known := slices.Sorted(maps.Keys(sidecarFloors))
	requests, limits := sidecar.Resources.Requests, sidecar.Resources.Limits
	for _, kind := range slices.Sorted(maps.Keys(requests)) {
		request, at := requests[kind].DeepCopy(), at.Child("resources", "requests").Key(string(kind))
		errs = append(errs, fieldcheck.OneOf(at, kind, known...)...)
		if limit, ok := limits[kind]; request.Sign() < 0 || ok && request.Cmp(limit) > 0 {
			errs = append(errs, field.Invalid(at, request.String(), "must be from zero to the limit"))
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(limits)) {
		limit, at := limits[kind].DeepCopy(), at.Child("resources", "limits").Key(string(kind))
		errs = append(errs, fieldcheck.OneOf(at, kind, known...)...)
		if floor, ok := sidecarFloors[kind]; ok && limit.Cmp(resource.MustParse(floor)) < 0 {
			errs = append(errs, field.Invalid(at, limit.String(), "must be at least "+floor))
		}
	}
	return errs
}

// validatePod refuses what would make the API server refuse every pool's pods.
func validatePod(pod *v1alpha1.PodPatch, at *field.Path) field.ErrorList {
	errs := slices.Concat(
		metavalidation.ValidateLabels(pod.Labels, at.Child("labels")),
		reserved(pod.Labels, at.Child("labels")),
		apivalidation.ValidateAnnotations(pod.Annotations, at.Child("annotations")),
		reserved(pod.Annotations, at.Child("annotations")),
		metavalidation.ValidateLabels(pod.NodeSelector, at.Child("nodeSelector")),
	)
	for i, secret := range pod.ImagePullSecrets {
		errs = append(errs, fieldcheck.Format(at.Child("imagePullSecrets").Index(i).Child("name"), secret.Name, validation.IsDNS1123Subdomain)...)
	}
	for i := range pod.Tolerations {
		errs = append(errs, validateToleration(&pod.Tolerations[i], at.Child("tolerations").Index(i))...)
	}
	if pod.RuntimeClassName != "" {
		errs = append(errs, fieldcheck.Format(at.Child("runtimeClassName"), pod.RuntimeClassName, validation.IsDNS1123Subdomain)...)
	}
	return errs
}

var reservedKeys = []string{"pod-template-hash", "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"}

func reserved(entries map[string]string, at *field.Path) (errs field.ErrorList) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") || slices.Contains(reservedKeys, key) {
			errs = append(errs, field.Forbidden(at.Key(key), "Simmer or Kubernetes sets this; remove it"))
		}
	}
	return errs
}

func validateToleration(t *corev1.Toleration, at *field.Path) (errs field.ErrorList) {
	if t.Key != "" {
		errs = metavalidation.ValidateLabelName(t.Key, at.Child("key"))
	}
	switch t.Operator {
	case corev1.TolerationOpExists:
		if t.Value != "" {
			errs = append(errs, field.Forbidden(at.Child("value"), "the operator Exists takes no value"))
		}
	case corev1.TolerationOpEqual, "":
		if t.Key == "" {
			errs = append(errs, field.Required(at.Child("key"), "only the operator Exists needs no key"))
		}
		errs = append(errs, fieldcheck.Format(at.Child("value"), t.Value, validation.IsValidLabelValue)...)
	default:
		errs = append(errs, fieldcheck.OneOf(at.Child("operator"), t.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists)...)
	}
	if t.Effect != "" {
		errs = append(errs, fieldcheck.OneOf(at.Child("effect"), t.Effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)...)
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		errs = append(errs, field.Forbidden(at.Child("tolerationSeconds"), "applies only to the effect NoExecute"))
	}
	return errs
}
