package manifests_test

import (
	"strings"
	"testing"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

const (
	poolMetadata = "{labels: {simmer.dev/environment: python}, annotations: {simmer.dev/runtime: python}}"
	poolPodSpec  = "{containers: [{name: runtime, image: python}]}"
	poolTemplate = "{metadata: " + poolMetadata + ", spec: " + poolPodSpec + "}"
)

func TestInjectGivesEachKindOfPoolAFetcherOnce(t *testing.T) {
	f := commandtest.New(t)
	for _, manifest := range []string{
		"{apiVersion: v1, kind: Pod, metadata: " + poolMetadata + ", spec: " + poolPodSpec + "}",
		"{apiVersion: apps/v1, kind: Deployment, metadata: " + poolMetadata + ", spec: {template: {spec: " + poolPodSpec + "}}}",
		"{apiVersion: apps/v1, kind: Deployment, spec: {template: " + poolTemplate + "}}",
		"{apiVersion: apps/v1, kind: StatefulSet, spec: {template: " + poolTemplate + "}}",
		"{apiVersion: v1, kind: PodTemplate, template: " + poolTemplate + "}",
	} {
		f.Stdin = manifest
		once := f.Run(0, "inject -f - --fetcher-image mirror/fetcher")
		if strings.Count(once.Stdout, "image: mirror/fetcher") != 1 || once.Stderr != "" {
			t.Errorf("%s became\n%s%s", manifest, once.Stdout, once.Stderr)
		}
		f.Stdin = once.Stdout
		if twice := f.Run(0, "inject -f -").Stdout; twice != once.Stdout {
			t.Errorf("a second run changed\n%sinto\n%s", once.Stdout, twice)
		}
	}
}

func TestInjectPassesOtherObjectsThrough(t *testing.T) {
	f := commandtest.New(t)
	f.Write("a.yaml", "{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {}}}}\n---\n{apiVersion: example.com/v1, kind: Pod, size: 10000000}")
	f.Run(0, "inject -f a.yaml").Says("nothing gets a fetcher").Prints(
		"apiVersion: batch/v1", "kind: Job", "spec:", "template:", "spec: {}", "---", "apiVersion: example.com/v1", "kind: Pod", "size: 10000000")
}

func TestInjectKeepsAnUnknownFieldAndWarns(t *testing.T) {
	f := commandtest.New(t)
	f.Stdin = "{apiVersion: apps/v1, kind: Deployment, spec: {replica: 3, template: " + poolTemplate + "}}"
	if got := f.Run(0, "inject -f - -o json").Says(`unknown field "spec.replica"`).Stdout; !strings.Contains(got, `"replica": 3`) {
		t.Errorf("the field is gone from\n%s", got)
	}
}

func TestInjectPrintsNothingIfAnObjectIsRefused(t *testing.T) {
	f := commandtest.New(t)
	pod := func(annotations string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {simmer.dev/environment: e}, annotations: " + annotations + "}, spec: " + poolPodSpec + "}"
	}
	for manifest, want := range map[string]string{
		pod("{simmer.dev/runtime: ruby}"):                                "Pod p: metadata.annotations[simmer.dev/runtime]",
		`{apiVersion: apps/v1, kind: Deployment, spec: {replicas: "3"}}`: "spec.replicas: it has a value of type string where it needs a whole number",
		pod("{simmer.dev/port: 8080}"):                                   "put the value in quotes",
		"{apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: " + poolTemplate + "}}}}": "cannot belong to a Job",
	} {
		f.Write("app.yaml", pod("{}")+"\n---\n"+manifest)
		f.Run(clierr.ExitFailure, "inject -f app.yaml").Prints().Says("app.yaml:3: ", want)
	}
	f.Run(clierr.ExitFailure, "inject -f missing.yaml").Says("missing.yaml")
}

func TestInjectReadsAFolder(t *testing.T) {
	f := commandtest.New(t)
	f.Write("b.YML", "{apiVersion: v1, kind: B}")
	f.Write("a.json", `{"apiVersion": "v1", "kind": "A"}`)
	f.Write("empty.yaml", "# to do\n")
	f.Write("._b.yaml", "\x00\x05")
	f.Run(0, "inject -f .").Prints("apiVersion: v1", "kind: A", "---", "apiVersion: v1", "kind: B")
	f.Run(clierr.ExitFailure, "inject -f", t.TempDir()).Says("holds no Kubernetes objects")
}

const cleanManifest = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: pool
spec:
  template:
    metadata:
      labels:
        simmer.dev/environment: python
      annotations:
        simmer.dev/container: runtime
        simmer.dev/runtime: python
    spec:
      containers:
      - name: runtime
        image: python
      - name: other
        image: python
        ports:
        - containerPort: 80
        - containerPort: 81
        resources:
          limits:
            cpu: 1
---
apiVersion: simmer.dev/v1alpha1
kind: Function
metadata:
  name: f
spec:
  environment: python
  timeout: 5s
  source: {files: {main.py: "def main(): pass"}}
`

func TestInjectNamesTheLineOfAWrongField(t *testing.T) {
	f := commandtest.New(t)
	f.Write("policy.yaml", policyWith("pools: {images: [python]}"))
	for _, test := range []struct {
		right, wrong string
		code         clierr.ExitCode
		want         string
	}{
		{"Port: 81", "Port: '81'", clierr.ExitFailure, "21: Deployment pool: spec.template.spec.containers[1].ports[1].containerPort: it has a value of type string"},
		{"cpu: 1", "cpu: lots", clierr.ExitFailure, "24: Deployment pool: spec.template.spec.containers[1].resources.limits.cpu: quantities must"},
		{"runtime: python", "runtime: ruby", clierr.ExitFailure, "12: Deployment pool: spec.template.metadata.annotations[simmer.dev/runtime]: "},
		{"image: python\n        ports", "image: perl\n        ports", clierr.ExitFailure, `18: Deployment pool: policy "p": `},
		{"timeout: 5s", "timeout: 5", clierr.ExitFailure, "32: Function f: spec.timeout: time: missing unit"},
		{"timeout: 5s", "scaling: {minInstances: 33}", clierr.ExitFailure, "32: Function f: spec.scaling.minInstances: Invalid value: 33: must not be above maxInstances, which is 32"},
		{"dev/runtime:", "dev/runtim:", 0, `12: Deployment pool: unknown annotation "simmer.dev/runtim"`},
		{"limits:", "limit:", 0, `23: Deployment pool: unknown field "spec.template.spec.containers[1].resources.limit"`},
		{"timeout:", "Timeout:", 0, `32: Function f: unknown field "spec.Timeout"`},
		{"v1alpha1", "v1", 0, `26: Function f: unknown apiVersion "simmer.dev/v1"`},
		{"Function", "Functon", 0, `27: Functon f: unknown kind "Functon"`},
	} {
		f.Write("app.yaml", strings.Replace(cleanManifest, test.right, test.wrong, 1))
		f.Run(test.code, "inject -f app.yaml --policy policy.yaml").Says("app.yaml:" + test.want)
		f.Run(clierr.ExitFailure, "inject -f app.yaml --policy policy.yaml --strict").Prints().Says("app.yaml:" + test.want)
	}
	f.Write("app.yaml", strings.Replace(cleanManifest, "environment: python\n  timeout", "environmnt: python\n  timeout", 1))
	f.Run(clierr.ExitFailure, "inject -f app.yaml").Prints().Says(`app.yaml:31: Function f: unknown field "spec.environmnt"`, "spec.environment: Invalid value")
	f.Write("app.yaml", "apiVersion: simmer.dev/v1alpha1\nkind: Route\nmetadata: {name: r}\nspec:\n  function: f\n  path: g\n")
	f.Run(clierr.ExitFailure, "inject -f app.yaml").Prints().Says("app.yaml:6: Route r: spec.path: ")
	f.Write("app.yaml", strings.NewReplacer("Port: 80", "Port: a", "cpu: 1", "cpu: []", "5s", "soon").Replace(cleanManifest))
	f.Run(clierr.ExitFailure, "inject -f app.yaml").Prints().Says("app.yaml:20: ", "app.yaml:24: ", "app.yaml:32: ")
}
