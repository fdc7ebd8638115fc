package manifests_test

import (
	"strings"
	"testing"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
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
	f := commandtest.New(t)
	f.Write("app.yaml", policedManifest)
	const rules = "pools: {images: [node]}, limits: {maxInstances: 8}, routes: {prefixes: ['/{namespace}']}"
	for mode, code := range map[string]clierr.ExitCode{"enforce": clierr.ExitFailure, "warn": 0, "audit": 0} {
		f.Write("policy.yaml", policyWith("mode: "+mode+", "+rules))
		result := f.Run(code, "inject -f app.yaml --policy policy.yaml -n bank").Says(
			`Deployment pool: policy "p": spec.template.spec.containers[0].image`,
			`Function f: policy "p": spec.scaling.maxInstances: 32`,
			`Route r: policy "p": spec.path: "/shop/a" is not allowed (allowed: "/bank")`)
		if printed := result.Stdout != ""; printed != (code == 0) {
			t.Errorf("%s: printed %q", mode, result.Stdout)
		}
	}
}

func TestInjectAppliesAPolicysPatch(t *testing.T) {
	f := commandtest.New(t)
	f.Write("app.yaml", policedManifest)
	f.Stdin = policyWith("injection: {sidecar: {image: mirrored}, pod: {runtimeClassName: gvisor}}")
	if got := f.Run(0, "inject -f app.yaml --policy -"); !strings.Contains(got.Stdout, "image: mirrored") ||
		!strings.Contains(got.Stdout, "runtimeClassName: gvisor") || got.Stderr != "" {
		t.Errorf("got\n%s%s", got.Stdout, got.Stderr)
	}
}

func TestInjectSkipsAPolicyOnlyIfItCannotSelectTheNamespace(t *testing.T) {
	f := commandtest.New(t)
	f.Write("app.yaml", policedManifest)
	f.Write("policy.yaml", policyWith("namespaceSelector: {matchLabels: {tier: prod}}, pools: {forbidden: true}")+`---
{apiVersion: v1, kind: Namespace, metadata: {name: test, labels: {tier: test}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: prod, labels: {tier: prod}}}`)
	f.Run(0, "inject -f app.yaml --policy policy.yaml -n test")
	f.Run(clierr.ExitFailure, "inject -f app.yaml --policy policy.yaml -n prod")
	f.Run(clierr.ExitFailure, "inject -f app.yaml --policy policy.yaml -n unknown").Says("labels are not known")

	f.Write("policy.yaml", policyWith("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: prod}}, pools: {forbidden: true}"))
	f.Run(0, "inject -f app.yaml --policy policy.yaml -n test")
	f.Run(clierr.ExitFailure, "inject -f app.yaml --policy policy.yaml")
}

func TestInjectRefusesAPolicyThatWouldLetEverythingPass(t *testing.T) {
	f := commandtest.New(t)
	f.Write("app.yaml", policedManifest)
	for content, want := range map[string]string{
		policyWith("pools: {image: [node]}"):        `unknown field "spec.pools.image"`,
		policyWith("mode: Enforce"):                 "spec.mode",
		policyWith("pools: {images: node}"):         "where it needs a list",
		"{apiVersion: kyverno.io/v1, kind: Policy}": "there is no Policy",
	} {
		f.Write("policy.yaml", content)
		f.Run(clierr.ExitFailure, "inject -f app.yaml --policy policy.yaml").Prints().Says("policy.yaml", want)
	}
	f.Run(clierr.ExitUsage, "inject -f - --policy -")
}
