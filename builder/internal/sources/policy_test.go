package sources

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/policy"
)

func (w *world) Rules(context.Context, string) (policy.Rules, error) { return w.rules, nil }

func (w *world) setPolicy(spec string) {
	only := &v1alpha1.Policy{ObjectMeta: named("p")}
	w.must(yaml.UnmarshalStrict([]byte(spec), &only.Spec))
	w.rules = policy.For([]*v1alpha1.Policy{only}, namespace, nil)
}

func TestCommitThatIsTooLargeLeavesTheLastOneServing(t *testing.T) {
	w := newWorld(t)
	w.setPolicy("limits: {sourceSize: 5}")
	w.add("a", source{Git: &v1alpha1.GitSource{URL: "https://git.example/a"}})
	w.finish(w.expect("a", api.ReasonFetching).Job, outcome{Resolved: "large"}, []byte("123456"))
	w.expectText(w.expect("a", api.ReasonPolicyViolation).Message, `policy "p": spec.source: 6 bytes is too large (allowed: at most 5)`)

	w.expectWait(fetchBackoff.Initial)
	w.finish(w.expect("a", api.ReasonPolicyViolation).Job, outcome{Resolved: "small"}, []byte("12345"))
	w.expect("a", api.ReasonReady)
	w.now = w.now.Add(time.Hour)
	w.finish(w.expect("a", api.ReasonReady).Fetch.Job, outcome{Resolved: "large"}, []byte("123456"))
	status := w.expect("a", api.ReasonReady)
	w.expectText(status.Resolved, "small")
	w.expectText(status.Message, "too large")
}

func TestConfigMapThatIsTooLargeWaitsForAHigherCeiling(t *testing.T) {
	w := newWorld(t)
	w.setPolicy("limits: {sourceSize: 5}")
	w.must(w.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("code"), Data: map[string]string{"main.py": "123456"}}))
	w.add("a", source{ConfigMap: &v1alpha1.ConfigMapSource{Name: "code"}})
	w.expect("a", api.ReasonPolicyViolation)
	if w.wait == 0 || len(w.store.contents) > 0 {
		t.Fatalf("the next look is in %s, and the store has %d blobs", w.wait, len(w.store.contents))
	}
	w.setPolicy("limits: {sourceSize: 6}")
	w.expect("a", api.ReasonReady)
}

func TestSpecThatPredatesAPolicyGetsNoNewJob(t *testing.T) {
	w := newWorld(t)
	w.add("fetched", source{Git: &v1alpha1.GitSource{URL: "https://git.example/a"}})
	w.add("built", source{Files: withDependency})
	w.edit("built", func(s *spec) {
		s.Build = &v1alpha1.Build{SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0))}}
	})
	w.setPolicy("sources: {hosts: []}")
	w.expectText(w.expect("fetched", api.ReasonPolicyViolation).Message, "spec.source.git.url")
	w.expectText(w.expect("built", api.ReasonPolicyViolation).Message, "may not run as root")
	w.expectJobs(0, 0)

	w.setPolicy("{builds: {allowRoot: true}, limits: {maxInstances: 1}}")
	w.expect("fetched", api.ReasonFetching)
	w.expect("built", api.ReasonBuilding)
}

func TestJobsGetThePatchOfTheirNamespace(t *testing.T) {
	w := newWorld(t)
	w.setPolicy("injection: {sidecar: {image: mirrored}, pod: {imagePullSecrets: [{name: mirror}], runtimeClassName: gvisor}}")
	w.add("fetched", source{Git: &v1alpha1.GitSource{URL: "https://git.example/a"}})
	w.add("built", source{Files: withDependency})
	for name, reason := range map[string]api.Reason{"fetched": api.ReasonFetching, "built": api.ReasonBuilding} {
		pod := w.job(w.expect(name, reason).Job).Spec.Template.Spec
		if pod.Containers[0].Image != "mirrored" || len(pod.ImagePullSecrets) != 1 || pod.RuntimeClassName == nil {
			t.Errorf("%s: got %+v", name, pod)
		}
	}
}

func TestPoolThatPredatesAPolicyLendsNothingToAJob(t *testing.T) {
	w := newWorld(t)
	w.pool.Spec.Template.Spec.RuntimeClassName = new("runc")
	w.must(w.Update(t.Context(), w.pool))
	w.add("fetched", source{Git: &v1alpha1.GitSource{URL: "https://git.example/a"}})
	w.add("built", source{Files: withDependency})
	for rules, field := range map[string]string{
		"pools: {forbidden: true}":                     "labels[simmer.dev/environment]",
		"pools: {images: [node]}":                      "containers[0].image",
		"injection: {pod: {runtimeClassName: gvisor}}": "runtimeClassName",
	} {
		w.setPolicy(rules)
		w.expectText(w.expect("fetched", api.ReasonPolicyViolation).Message, field)
		w.expectText(w.expect("built", api.ReasonPolicyViolation).Message, `Deployment "python"`)
	}
	w.expectJobs(0, 0)

	w.setPolicy("pools: {images: [python]}")
	w.expect("fetched", api.ReasonFetching)
	w.expect("built", api.ReasonBuilding)
}
