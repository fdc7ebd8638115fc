package commandtest

import (
	"crypto/rand"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// Named returns the metadata of an object in Namespace.
func Named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: Namespace, Name: name, UID: uuid.NewUUID()}
}

// NewFunction returns a Function with one file, in the environment python.
func NewFunction(name string) *v1alpha1.Function {
	return &v1alpha1.Function{ObjectMeta: Named(name), Spec: v1alpha1.FunctionSpec{
		Environment: "python",
		Source:      v1alpha1.Source{Files: map[string]string{"old.py": "old"}},
	}}
}

// NewRoute returns a Route in Namespace.
func NewRoute(name string, spec v1alpha1.RouteSpec) *v1alpha1.Route {
	return &v1alpha1.Route{ObjectMeta: Named(name), Spec: spec}
}

// SetReady gives a Function, Route or Trigger a Ready condition for its generation.
func SetReady(obj client.Object, reason api.Reason, message string) {
	condition := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: string(reason), Message: message}
	if reason == api.ReasonReady {
		condition.Status = metav1.ConditionTrue
	}
	switch obj := obj.(type) {
	case *v1alpha1.Function:
		obj.Status.ObservedGeneration, obj.Status.Conditions = obj.Generation, []metav1.Condition{condition}
	case *v1alpha1.Trigger:
		obj.Status.ObservedGeneration, obj.Status.Conditions = obj.Generation, []metav1.Condition{condition}
	case *v1alpha1.Route:
		obj.Status.ObservedGeneration, obj.Status.Conditions = obj.Generation, []metav1.Condition{condition}
	}
}

// BusyFunction has loaded in 100 ms, and crashed before that.
func BusyFunction(name string, instances int32) *v1alpha1.Function {
	fn := NewFunction(name)
	millis := func(n int) metav1.Duration { return metav1.Duration{Duration: time.Duration(n) * time.Millisecond} }
	hoursAgo := func(n int) metav1.Time { return metav1.NewTime(time.Now().Add(-time.Duration(n) * time.Hour)) }
	fn.Spec.Scaling.MaxInstances = 32
	fn.Status = v1alpha1.FunctionStatus{
		Revision: "r1", LatestRevision: "r1", Instances: instances,
		LastColdStart: &v1alpha1.ColdStart{
			Time: hoursAgo(10), Pod: "pod-1", Revision: "r1", Wait: millis(70), Claim: millis(1), Fetch: millis(4), Load: millis(25),
		},
		LastFailure: &v1alpha1.InstanceFailure{
			Time: hoursAgo(12), Pod: "pod-0", Revision: "r1", Reason: "RuntimeExited", Message: "it ended\nKeyError",
			Output: "2026-01-31T09:00:00Z \x1b[2Jlast words\n2026-01-31T09:00:01Z KeyError\n",
		},
	}
	SetReady(fn, api.ReasonReady, "")
	return fn
}

// InstanceOf returns a Ready pod that function has claimed.
func InstanceOf(function, name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: Named(name), Spec: corev1.PodSpec{NodeName: "node-1"}}
	pod.Labels = map[string]string{api.LabelEnvironment: "python", api.LabelFunction: function, api.LabelRevision: "r1"}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod
}

// RandomBytes returns data that does not compress.
func RandomBytes(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return string(data)
}
