package hooks

import (
	"context"
	"errors"
	"slices"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An authorizer lets the developers of the namespace team get the Secret mine.
type authorizer struct{ client.Client }

func (authorizer) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	review := object.(*authorizationv1.SubjectAccessReview)
	asked := *review.Spec.ResourceAttributes
	if asked.Name == "unlucky" {
		return errors.New("down")
	}
	review.Status.Allowed = slices.Contains(review.Spec.Groups, "developers") &&
		asked == authorizationv1.ResourceAttributes{Verb: "get", Version: "v1", Resource: "secrets", Namespace: "team", Name: "mine"}
	return nil
}

func functionWith(fields string) string {
	return `{apiVersion: simmer.dev/v1alpha1, kind: Function, spec: {environment: go, ` + fields + `}}`
}

const code = `source: {files: {a: b}}, `

func TestEveryFieldThatNamesASecretNeedsTheRightToReadIt(t *testing.T) {
	for path, fields := range map[string]string{
		"spec.env[1].valueFrom.secretKeyRef.name":       code + `env: [{name: A}, {name: B, valueFrom: {secretKeyRef: {name: theirs, key: k}}}]`,
		"spec.envFrom[0].secretRef.name":                code + `envFrom: [{secretRef: {name: theirs, optional: true}}]`,
		"spec.secrets[1].name":                          code + `secrets: [{name: mine}, {name: theirs}]`,
		"spec.build.env[0].valueFrom.secretKeyRef.name": code + `build: {env: [{name: B, valueFrom: {secretKeyRef: {name: theirs, key: k}}}]}`,
		"spec.build.envFrom[0].secretRef.name":          code + `build: {envFrom: [{secretRef: {name: theirs}}]}`,
		"spec.build.secrets[0].name":                    code + `build: {secrets: [{name: theirs}]}`,
		"spec.source.url.secretName":                    `source: {url: {url: "https://example.com/a.zip", secretName: theirs}}`,
		"spec.source.git.secretName":                    `source: {git: {url: "https://example.com/a.git", secretName: theirs}}`,
		"spec.source.oci.pullSecrets[0].name":           `source: {oci: {image: example.com/a, pullSecrets: [{name: theirs}]}}`,
	} {
		t.Run(path, func(t *testing.T) {
			verdict{refusal: path + `: Forbidden: user "author" may not get Secret "theirs"`}.
				check(t, review(t, authorizer{}, "/validate-function", "", functionWith(fields)))
		})
	}
}

func TestWhichWritesOfAFunctionAreAuthorized(t *testing.T) {
	theirs := functionWith(code + `secrets: [{name: theirs}]`)
	for name, tc := range map[string]struct {
		old, object string
		want        verdict
	}{
		"a readable Secret":      {"", functionWith(code + `secrets: [{name: mine}], configMaps: [{name: theirs}]`), verdict{}},
		"new code, same Secret":  {theirs, functionWith(`source: {files: {a: c}}, secrets: [{name: theirs}]`), verdict{refusal: "may not get"}},
		"dropping the reference": {theirs, functionWith(code), verdict{}},
		"metadata alone":         {`{metadata: {finalizers: [a/b]}, ` + theirs[1:], theirs, verdict{}},
		"a failed review":        {"", functionWith(code + `secrets: [{name: unlucky}]`), verdict{refusal: "try again"}},
	} {
		t.Run(name, func(t *testing.T) { tc.want.check(t, review(t, authorizer{}, "/validate-function", tc.old, tc.object)) })
	}
}

func TestConfigurationThatCannotWorkIsRefused(t *testing.T) {
	for fields, refusal := range map[string]string{
		`env: [{name: my.var-1, value: "$(X)"}], envFrom: [{prefix: DB_, configMapRef: {name: a}}]`:                  "",
		`configMaps: [{name: a}, {name: a, mountPath: /configs}, {name: b, mountPath: x/}, {name: c, mountPath: x}]`: "",

		`env: [{name: A=B}]`:                                                       "spec.env[0].name: Invalid",
		`env: [{name: SIMMER_TOKEN}]`:                                              "are reserved",
		`env: [{name: A, value: "\0"}]`:                                            "spec.env[0].value: Invalid",
		`env: [{name: A, valueFrom: {}}]`:                                          "set one of secretKeyRef and configMapKeyRef",
		`env: [{name: A, value: b, valueFrom: {}}]`:                                "only one of value and valueFrom",
		`env: [{name: A, valueFrom: {secretKeyRef: {name: mine}}}]`:                "spec.env[0].valueFrom.secretKeyRef.key: Invalid",
		`envFrom: [{prefix: A}]`:                                                   "set one of secretRef and configMapRef",
		`envFrom: [{prefix: SIMMER_, configMapRef: {name: a}}]`:                    "spec.envFrom[0].prefix: Invalid",
		`envFrom: [{secretRef: {}}]`:                                               "spec.envFrom[0].secretRef.name: Invalid",
		`secrets: [{name: other/db}]`:                                              "a Secret in the function's own namespace",
		`secrets: [{name: mine, mountPath: /etc/db}]`:                              "must be a folder below /secrets",
		`secrets: [{name: mine, mountPath: /secrets-2}]`:                           "must be a folder below /secrets",
		`configMaps: [{name: a, mountPath: ../secrets}]`:                           "must be a folder below /configs",
		`configMaps: [{name: a, mountPath: 'a\b'}]`:                                "separate folders with /",
		`configMaps: [{name: a, mountPath: x}, {name: a, mountPath: /configs/x/}]`: "writes the same files to /configs/x",
		`build: {resources: {limits: {memory: "1e-999999999"}}}`:                   "spec.build.resources: Forbidden",
		`build: {secrets: [{name: mine, mountPath: ..}]}`:                          "spec.build.secrets[0].mountPath: Invalid",
	} {
		t.Run(fields, func(t *testing.T) {
			verdict{refusal: refusal}.check(t, review(t, authorizer{}, "/validate-function", "", functionWith(code+fields)))
		})
	}
}

func TestReferenceThatAPodWouldExpandGetsAWarning(t *testing.T) {
	for value, warning := range map[string]string{
		"$(OTHER) $(HOST):80": "spec.env[1].value: $(HOST) is passed as it is",
		"$$(HOST)":            "",
		"$(LATER) $(date)":    "",
	} {
		env := `env: [{name: HOST, value: db}, {name: URL, value: "` + value + `"}, {name: LATER}]`
		verdict{warning: warning}.check(t, review(t, nil, "/validate-function", "", functionWith(code+env)))
	}
}
