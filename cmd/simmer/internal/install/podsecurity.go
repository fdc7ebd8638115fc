package install

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// Of Pod Security's levels, only privileged admits a pod on its node's network.
const (
	labelPodSecurity = "pod-security.kubernetes.io/enforce"
	levelPrivileged  = "privileged"
)

func usesHostNetwork(objects []*object) bool {
	return slices.ContainsFunc(objects, func(obj *object) bool {
		uses, _, _ := unstructured.NestedBool(obj.Object, "spec", "template", "spec", "hostNetwork")
		return uses
	})
}

// namespaceFor returns Simmer's own namespace, at a level of Pod Security that admits the objects' pods.
func (t Target) namespaceFor(objects []*object) *object {
	namespace := t.namespace()
	if usesHostNetwork(objects) {
		namespace.SetLabels(labels.Merge(namespace.GetLabels(), labels.Set{labelPodSecurity: levelPrivileged}))
	}
	return namespace
}

// checkPodSecurity refuses a namespace that would admit the webhook's Deployment, and then none of its pods.
func checkPodSecurity(live *object, objects []*object) error {
	if level := live.GetLabels()[labelPodSecurity]; level != "" && level != levelPrivileged && usesHostNetwork(objects) {
		return fmt.Errorf("webhook.hostNetwork: namespace %s enforces Pod Security %s, which refuses such pods\nTo allow them, run: kubectl label namespace %[1]s --overwrite %[3]s=%[4]s",
			live.GetName(), level, labelPodSecurity, levelPrivileged)
	}
	return nil
}
