package pool

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/injector"
)

// Admit returns deployment as the webhook would let it be saved, or the
// webhook's reason to refuse it. It needs no cluster.
func Admit(deployment *appsv1.Deployment) (*appsv1.Deployment, error) {
	data, err := json.Marshal(deployment)
	if err != nil {
		return nil, err
	}
	result, err := injector.Deployment(data, injector.Settings{})
	if err != nil {
		return nil, err
	}
	data, err = result.Apply(data)
	if err != nil {
		return nil, err
	}
	var admitted appsv1.Deployment
	err = json.Unmarshal(data, &admitted)
	return &admitted, err
}

// OwnTemplate returns a Deployment's template as its user wrote it, without what an adoption carried into it.
func OwnTemplate(deployment *appsv1.Deployment) (*corev1.PodTemplateSpec, error) {
	plain := deployment.DeepCopy()
	Unmark(&plain.ObjectMeta)
	plain, err := Admit(plain)
	if err != nil {
		return nil, err
	}
	return &plain.Spec.Template, nil
}
