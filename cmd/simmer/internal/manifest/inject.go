package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/injector"
	"simmer.dev/simmer/internal/kube/kinds"
)

// templatePaths says where each kind of workload keeps its pod template. A Pod is its own.
var templatePaths = map[string][]string{
	"Pod":                   {},
	"PodTemplate":           {"template"},
	"ReplicationController": {"spec", "template"},
	"Deployment.apps":       {"spec", "template"},
	"ReplicaSet.apps":       {"spec", "template"},
	"StatefulSet.apps":      {"spec", "template"},
	"DaemonSet.apps":        {"spec", "template"},
	"Job.batch":             {"spec", "template"},
	"CronJob.batch":         {"spec", "jobTemplate", "spec", "template"},
}

// An Outcome is an object as admission would leave it and its pods.
type Outcome struct {
	Content  map[string]any
	IsPool   bool
	Warnings []string
}

// Inject does to an object what the webhook would do to it and to its pods. Each
// warning, and each line of an error, has the place of its field.
func (o Object) Inject(settings injector.Settings) (Outcome, error) {
	kind := (&unstructured.Unstructured{Object: o.Content}).GroupVersionKind()
	path, isWorkload := templatePaths[kind.GroupKind().String()]
	out := Outcome{Content: runtime.DeepCopyJSON(o.Content)}
	isSimmers := kind.Group == v1alpha1.GroupVersion.Group
	if !isWorkload && !isSimmers {
		return out, nil
	}
	unknown, err := o.checkFields(kind)
	if err != nil {
		return out, err
	}
	if kindOf(o.Content) == "Deployment.apps" {
		out.Content, err = out.admit(injector.Deployment, out.Content, settings)
		if err != nil {
			return out, o.placeErrors("", err)
		}
	}
	if isWorkload {
		if err := out.admitTemplate(path, kind.Group == "batch", settings); err != nil {
			return out, o.placeErrors(strings.Join(path, "."), err)
		}
	}
	for i, warning := range out.Warnings {
		out.Warnings[i] = o.About(o.subjectOf(warning, path), warning)
	}
	if out.IsPool || isSimmers {
		out.Warnings = append(out.Warnings, unknown...)
	}
	return out, nil
}

// checkFields returns what it does not know as warnings, since the cluster may be newer than this program.
func (o Object) checkFields(kind schema.GroupVersionKind) (unknown []string, err error) {
	typed, err := kinds.Scheme().New(kind)
	switch {
	case err == nil:
		unknown, err = o.decode(typed)
		if err != nil {
			return nil, err
		}
		errs := validate(typed)
		if len(errs) == 0 {
			return unknown, nil
		}
		// A misspelt field is the likeliest cause of a missing one.
		return nil, errors.New(strings.Join(append(unknown, o.placeErrors("", errs.ToAggregate()).Error()), "\n"))
	case kinds.Scheme().IsVersionRegistered(kind.GroupVersion()):
		return []string{o.About("kind", fmt.Sprintf("unknown kind %q", kind.Kind))}, nil
	default:
		return []string{o.About("apiVersion", fmt.Sprintf("unknown apiVersion %q", kind.GroupVersion()))}, nil
	}
}

// aboutAnEntry matches how the injector begins a warning about an annotation or a label.
var aboutAnEntry = regexp.MustCompile(`^(?:unknown )?(annotation|label) "?([^\s"]+)`)

// subjectOf returns the field that a warning is about, or else the pod template.
func (o Object) subjectOf(warning string, template []string) string {
	if match := aboutAnEntry.FindStringSubmatch(warning); match != nil {
		for _, outer := range [][]string{template, nil} {
			path := slices.Concat(outer, []string{"metadata", match[1] + "s", match[2]})
			if _, found, _ := unstructured.NestedFieldNoCopy(o.Content, path...); found {
				return strings.Join(path, ".")
			}
		}
	}
	return strings.Join(template, ".")
}

func (out *Outcome) admitTemplate(path []string, ofJob bool, settings injector.Settings) error {
	template, found, err := unstructured.NestedMap(out.Content, path...)
	if err != nil || !found {
		return err
	}
	// The webhook knows a Job's pod by its owner, which a template does not have.
	pod := unstructured.Unstructured{Object: template}
	if ofJob {
		pod.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Controller: new(true)}})
	}
	template, err = out.admit(injector.Pod, pod.Object, settings)
	switch {
	case err != nil || ofJob: // A Job that is not refused is not labelled.
		return err
	case len(path) == 0:
		out.Content = template
		return nil
	default:
		return unstructured.SetNestedMap(out.Content, template, path...)
	}
}

type admission func([]byte, injector.Settings) (injector.Result, error)

func (out *Outcome) admit(decide admission, content map[string]any, settings injector.Settings) (map[string]any, error) {
	data, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	result, err := decide(data, settings)
	if err != nil {
		return nil, err
	}
	data, err = result.Apply(data)
	if err != nil {
		return nil, err
	}
	out.IsPool = out.IsPool || result.Reason == injector.ReasonInjected || result.Reason == injector.ReasonAlreadyInjected
	for _, warning := range result.Warnings {
		if !slices.Contains(out.Warnings, warning) {
			out.Warnings = append(out.Warnings, warning)
		}
	}
	var admitted map[string]any
	err = utiljson.Unmarshal(data, &admitted)
	return admitted, err
}
