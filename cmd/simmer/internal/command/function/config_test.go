package function_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

func TestConfigurationFlagsChangeOnlyWhatTheyName(t *testing.T) {
	f := commandtest.New(t)
	expect := func(fields string) {
		t.Helper()
		got := commandtest.Stored[v1alpha1.Function](f, "hello").Spec
		want := v1alpha1.FunctionSpec{Environment: got.Environment, Source: got.Source, Scaling: got.Scaling}
		f.Must(yaml.UnmarshalStrict([]byte(fields), &want))
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("spec (-want +got):\n%s", diff)
		}
	}
	const flags = ` --wait=false --set-env A=1,b=2 --set-env B= --env-from-secret db --env-from-secret KEY=api/key
		--env-from-configmap site --env-from-configmap MODE=site/mode --secret tls --configmap site:pages`
	f.Run(0, "fn create hello --env python --code hello.py"+flags)
	expect(`{
		env: [{name: A, value: "1,b=2"}, {name: B},
			{name: MODE, valueFrom: {configMapKeyRef: {name: site, key: mode}}}, {name: KEY, valueFrom: {secretKeyRef: {name: api, key: key}}}],
		envFrom: [{configMapRef: {name: site}}, {secretRef: {name: db}}],
		secrets: [{name: tls}], configMaps: [{name: site, mountPath: pages}]}`)
	f.Run(0, "fn update hello"+flags).Prints("function.simmer.dev/hello unchanged")

	f.Run(0, `fn update hello --wait=false --set-env KEY=plain --unset-env B --remove-env-from-configmap site
		--remove-secret tls --secret tls:/secrets/certs --remove-configmap sight`).Says(`no files of ConfigMap "sight" to remove`)
	expect(`{env: [{name: A, value: "1,b=2"}, {name: KEY, value: plain}], envFrom: [{secretRef: {name: db}}],
		secrets: [{name: tls, mountPath: /secrets/certs}], configMaps: [{name: site, mountPath: pages}]}`)

	f.Run(0, "fn update hello --wait=false --unset-env A --unset-env KEY --remove-env-from-secret db --remove-secret tls --remove-configmap site")
	expect(`{}`)
}

func TestMalformedConfigurationFlagsSayWhatTheyTake(t *testing.T) {
	for flags, want := range map[string]string{
		"--set-env A":                            "NAME=VALUE",
		"--set-env SIMMER_A=1":                   "reserved",
		"--set-env A=1 --env-from-secret A=db/a": "A is set twice",
		"--env-from-secret A=db":                 "VARIABLE=NAME/KEY",
		"--env-from-configmap site/mode":         "VARIABLE=NAME/KEY",
		"--secret db:/etc/db":                    "below /secrets",
	} {
		commandtest.New(t).Run(clierr.ExitUsage, commandtest.CreateHello+" "+flags).Says(want)
	}
}
