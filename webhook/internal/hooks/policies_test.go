package hooks

import (
	"context"
	"errors"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
)

// governed is a cluster with one Policy, whose spec it holds. With none it is down.
type governed struct {
	client.Client
	spec string
}

// policiesIn finds no Policy in any other cluster.
type policiesIn struct{ cluster client.Client }

func (p policiesIn) Rules(_ context.Context, namespace string) (policy.Rules, error) {
	cluster, ok := p.cluster.(governed)
	if !ok {
		return policy.Rules{}, nil
	}
	if cluster.spec == "" {
		return policy.Rules{}, errors.New("down")
	}
	var only v1alpha1.Policy
	err := yaml.UnmarshalStrict([]byte("{metadata: {name: p}, spec: {"+cluster.spec+"}}"), &only)
	return policy.For([]*v1alpha1.Policy{&only}, namespace, nil), err
}

func resourceWith(kind, spec string) string {
	return "{apiVersion: simmer.dev/v1alpha1, kind: " + kind + ", spec: {" + spec + "}}"
}

const (
	strictRules = "pools: {images: [node]}, limits: {timeout: 1s}, routes: {requireAuth: true}, connections: {hosts: []}"
	pythonPod   = "metadata: {labels: {simmer.dev/environment: e}}, spec: {containers: [{name: c, image: python}]}"
)

func pythonPool(replicas string) string {
	return "{apiVersion: apps/v1, kind: Deployment, spec: {replicas: " + replicas + ", template: {" + pythonPod + "}}}"
}

func TestEachModeTreatsEachKindAlike(t *testing.T) {
	for object, field := range map[string]string{
		"{apiVersion: v1, kind: Pod, " + pythonPod + "}": "spec.containers[0].image",
		pythonPool("1"):                           "spec.template.spec.containers[0].image",
		resourceWith("Function", "timeout: 60s"):  "spec.timeout",
		resourceWith("Route", "path: /"):          "spec.auth",
		resourceWith("Trigger", "nats: {url: a}"): "spec.nats.url",
	} {
		line := `policy "p": ` + field
		for mode, want := range map[string]verdict{"enforce": {refusal: line}, "warn": {warning: line}, "audit": {}} {
			got := review(t, governed{spec: "mode: " + mode + ", " + strictRules}, "/enforce-policies", "", object)
			want.check(t, got)
			if !strings.Contains(got.AuditAnnotations["violations"], line) {
				t.Errorf("%s: the audit log gets %v, want %s", mode, got.AuditAnnotations, line)
			}
		}
		verdict{}.check(t, review(t, nil, "/enforce-policies", "", object))
		verdict{refusal: "try again: down"}.check(t, review(t, governed{}, "/enforce-policies", "", object))
	}
}

func TestObjectThatPredatesAPolicyIsCheckedOnlyWhenItsSpecChanges(t *testing.T) {
	old := resourceWith("Function", "timeout: 60s")
	for name, tc := range map[string]struct {
		old, object string
		want        verdict
	}{
		"a label, from a client that rewrites durations": {old, "{metadata: {labels: {a: b}}, " + resourceWith("Function", "timeout: 1m0s")[1:], verdict{}},
		"a pool's replicas": {pythonPool("1"), pythonPool("2"), verdict{}},
		"another field":     {old, resourceWith("Function", "timeout: 60s, handler: a"), verdict{refusal: "spec.timeout"}},
		"the fault":         {old, resourceWith("Function", "timeout: 1s"), verdict{}},
	} {
		t.Run(name, func(t *testing.T) {
			tc.want.check(t, review(t, governed{spec: strictRules}, "/enforce-policies", tc.old, tc.object))
		})
	}
}

func TestPodGetsThePatchOfItsNamespace(t *testing.T) {
	cluster := governed{spec: "injection: {sidecar: {image: mirrored}}"}
	verdict{patch: `"image":"mirrored"`}.check(t, review(t, cluster, "/mutate-pod", "", "{"+pythonPod+"}"))
	verdict{refusal: "try again: down"}.check(t, review(t, governed{}, "/mutate-pod", "", "{"+pythonPod+"}"))
}

func TestPolicyIsCheckedWhenItIsSaved(t *testing.T) {
	for spec, want := range map[string]verdict{
		"mode: enforce, injection: {sidecar: {image: a}}":   {},
		"mode: enforce, injection: {sidecar: {image: A B}}": {refusal: "spec.injection.sidecar.image"},
		"mode: audit, injection: {sidecar: {image: a}}":     {warning: "patches no pod while the mode is audit"},
	} {
		want.check(t, review(t, nil, "/validate-policy", "", resourceWith("Policy", spec)))
	}
}
