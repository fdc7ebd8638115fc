package command

import (
	"strings"
	"testing"
)

const policedManifest = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: pool}, spec: {template: ` + poolTemplate + `}}
---
{apiVersion: simmer.dev/v1alpha1, kind: Function, metadata: {name: f}, spec: {environment: e, source: {files: {a: b}}}}
---
{apiVersion: simmer.dev/v1alpha1, kind: Route, metadata: {name: r}, spec: {function: f, path: /shop/a}}
`

func policyWith(spec string) string {
	return "{apiVersion: simmer.dev/v1alpha1, kind: Policy, metadata: {name: p}, spec: {" + spec + "}}\n"
}

func TestInjectListsEveryViolationAndFailsOnlyIfItIsEnforced(t *testing.T) {
	f := newFixture(t)
	f.write("app.yaml", policedManifest)
	const rules = "pools: {images: [node]}, limits: {maxInstances: 8}, routes: {prefixes: ['/{namespace}']}"
	for mode, code := range map[string]exitCode{"enforce": exitFailure, "warn": 0, "audit": 0} {
		f.write("policy.yaml", policyWith("mode: "+mode+", "+rules))
		result := f.run(code, "inject -f app.yaml --policy policy.yaml -n bank").says(
			`Deployment pool: policy "p": spec.template.spec.containers[0].image`,
			`Function f: policy "p": spec.scaling.maxInstances: 32`,
			`Route r: policy "p": spec.path: "/shop/a" is not allowed (allowed: "/bank")`)
		if printed := result.stdout != ""; printed != (code == 0) {
			t.Errorf("%s: printed %q", mode, result.stdout)
		}
	}
}

func TestInjectAppliesAPolicysPatch(t *testing.T) {
	f := newFixture(t)
	f.write("app.yaml", policedManifest)
	f.stdin = policyWith("injection: {sidecar: {image: mirrored}, pod: {runtimeClassName: gvisor}}")
	if got := f.run(0, "inject -f app.yaml --policy -"); !strings.Contains(got.stdout, "image: mirrored") ||
		!strings.Contains(got.stdout, "runtimeClassName: gvisor") || got.stderr != "" {
		t.Errorf("got\n%s%s", got.stdout, got.stderr)
	}
}

func TestInjectSkipsAPolicyOnlyIfItCannotSelectTheNamespace(t *testing.T) {
	f := newFixture(t)
	f.write("app.yaml", policedManifest)
	f.write("policy.yaml", policyWith("namespaceSelector: {matchLabels: {tier: prod}}, pools: {forbidden: true}")+`---
{apiVersion: v1, kind: Namespace, metadata: {name: test, labels: {tier: test}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: prod, labels: {tier: prod}}}`)
	f.run(0, "inject -f app.yaml --policy policy.yaml -n test")
	f.run(exitFailure, "inject -f app.yaml --policy policy.yaml -n prod")
	f.run(exitFailure, "inject -f app.yaml --policy policy.yaml -n unknown").says("labels are not known")

	f.write("policy.yaml", policyWith("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: prod}}, pools: {forbidden: true}"))
	f.run(0, "inject -f app.yaml --policy policy.yaml -n test")
	f.run(exitFailure, "inject -f app.yaml --policy policy.yaml")
}

func TestInjectRefusesAPolicyThatWouldLetEverythingPass(t *testing.T) {
	f := newFixture(t)
	f.write("app.yaml", policedManifest)
	for content, want := range map[string]string{
		policyWith("pools: {image: [node]}"):        `unknown field "spec.pools.image"`,
		policyWith("mode: Enforce"):                 "spec.mode",
		policyWith("pools: {images: node}"):         "where it needs a list",
		"{apiVersion: kyverno.io/v1, kind: Policy}": "there is no Policy",
	} {
		f.write("policy.yaml", content)
		f.run(exitFailure, "inject -f app.yaml --policy policy.yaml").prints().says("policy.yaml", want)
	}
	f.run(exitUsage, "inject -f - --policy -")
}
