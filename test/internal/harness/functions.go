package harness

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// Files is a function's source, by file name.
type Files = map[string]string

// LoadedAtDeploy undoes the laziness of NewFunction's Function, which then has the API's defaults.
func LoadedAtDeploy(function *v1alpha1.Function) { function.Spec.Lazy = false }

// NewFunction returns a Function without creating it. It is lazy, so that the test's own
// calls decide when a pod is claimed.
func (h *Harness) NewFunction(name, environment string, files Files, changes ...func(*v1alpha1.Function)) *v1alpha1.Function {
	return apply(&v1alpha1.Function{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.Namespace, Name: name},
		Spec:       v1alpha1.FunctionSpec{Environment: environment, Source: v1alpha1.Source{Files: files}, Lazy: true},
	}, changes)
}

// Function creates NewFunction's Function and waits until it is Ready.
func (h *Harness) Function(name, environment string, files Files, changes ...func(*v1alpha1.Function)) *v1alpha1.Function {
	h.t.Helper()
	function := h.NewFunction(name, environment, files, changes...)
	h.Create(function)
	h.AwaitReason(function, api.ReasonReady)
	return function
}

// Path returns a path that no other test uses. Routes are shared by the whole cluster.
func (h *Harness) Path(name string) string { return "/" + h.Namespace + "/" + name }

// Host returns a host name that no other test uses, for a route's host and a request's Host header.
func (h *Harness) Host() string { return h.Namespace + ".test" }

// NewRoute returns, without creating it, a Route from h.Path(function) to the function, and named after it.
func (h *Harness) NewRoute(function string, changes ...func(*v1alpha1.Route)) *v1alpha1.Route {
	return apply(&v1alpha1.Route{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.Namespace, Name: function},
		Spec:       v1alpha1.RouteSpec{Function: function, Path: h.Path(function)},
	}, changes)
}

// Route creates NewRoute's Route and waits until it is Ready.
func (h *Harness) Route(function string, changes ...func(*v1alpha1.Route)) *v1alpha1.Route {
	h.t.Helper()
	route := h.NewRoute(function, changes...)
	h.Create(route)
	h.AwaitReason(route, api.ReasonReady)
	return route
}

// AwaitReason waits until the Ready condition of a Function, Route or Trigger gives the reason
// for its current generation. It refreshes the object and returns the condition.
func (h *Harness) AwaitReason(object client.Object, reason api.Reason) metav1.Condition {
	h.t.Helper()
	var ready *metav1.Condition
	h.Eventually(fmt.Sprintf("%T %s reports %s", object, object.GetName(), reason), func() error {
		if err := h.Refresh(object); err != nil {
			return err
		}
		var observed int64
		var conditions []metav1.Condition
		switch object := object.(type) {
		case *v1alpha1.Function:
			observed, conditions = object.Status.ObservedGeneration, object.Status.Conditions
		case *v1alpha1.Route:
			observed, conditions = object.Status.ObservedGeneration, object.Status.Conditions
		case *v1alpha1.Trigger:
			observed, conditions = object.Status.ObservedGeneration, object.Status.Conditions
		default:
			h.t.Fatalf("a %T has no Ready condition", object)
		}
		ready = meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
		if observed != object.GetGeneration() || ready == nil {
			return fmt.Errorf("generation %d has no status yet", object.GetGeneration())
		}
		if ready.Reason != string(reason) {
			return fmt.Errorf("it reports %s: %s", ready.Reason, ready.Message)
		}
		return nil
	})
	return *ready
}
