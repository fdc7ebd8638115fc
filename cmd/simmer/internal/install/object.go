package install

import (
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	labelName                  = "app.kubernetes.io/name"
	labelManagedBy             = "app.kubernetes.io/managed-by"
	annotationReleaseName      = "meta.helm.sh/release-name"
	annotationReleaseNamespace = "meta.helm.sh/release-namespace"
)

// The chart's objects are of many kinds, some of which the CLI has no types for.
type object = unstructured.Unstructured

func isSimmers(obj *object) bool { return obj.GetLabels()[labelName] == "simmer" }

// holdsData needs the label too, since people put the annotation on whatever they hold dear.
func holdsData(obj *object) bool {
	return isSimmers(obj) && obj.GetAnnotations()[kube.ResourcePolicyAnno] == kube.KeepPolicy
}

// A reference names an object. It has no API version, which a cluster's upgrade could retire.
type reference struct {
	// Kind is as in Deployment.apps.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func referenceTo(obj *object) reference {
	return reference{obj.GroupVersionKind().GroupKind().String(), obj.GetNamespace(), obj.GetName()}
}

func referencesTo(objects []*object) []reference {
	references := make([]reference, len(objects))
	for i, obj := range objects {
		references[i] = referenceTo(obj)
	}
	return references
}

func (r reference) String() string {
	name := strings.ToLower(r.Kind) + "/" + r.Name
	if r.Namespace != "" {
		name += " in " + r.Namespace
	}
	return name
}
