package manifests_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
)

const (
	fissionSpecs = `
{apiVersion: fission.io/v1, kind: Environment, metadata: {name: python}, spec: {version: 3, runtime: {image: fission/python-env}}}
---
{apiVersion: fission.io/v1, kind: Package, metadata: {name: hello}, spec: {deployment: {literal: eCA9IDE=}}}
---
{apiVersion: fission.io/v1, kind: Function, metadata: {name: hello}, spec: {environment: {name: python}, package: {packageref: {name: hello}}}}
---
{apiVersion: fission.io/v1, kind: HTTPTrigger, metadata: {name: hello}, spec: {relativeurl: /hello, functionref: {name: hello}}}
`
	fissionTimer = `---
{apiVersion: fission.io/v1, kind: TimeTrigger, metadata: {name: tick}, spec: {cron: "@hourly", functionref: {name: hello}}}
`
	fissionWorkflow = `---
{apiVersion: fission.io/v1, kind: Workflow, metadata: {name: checkout}}
`
)

func newMigration(t *testing.T, objects ...client.Object) *commandtest.Fixture {
	f := commandtest.New(t, objects...)
	f.Stdin = fissionSpecs
	return f
}

func TestMigrateTakesTheCommandOfAContainerFunction(t *testing.T) {
	f := commandtest.New(t)
	f.Stdin = `{apiVersion: fission.io/v1, kind: Function, metadata: {name: site}, spec: {
  InvokeStrategy: {ExecutionStrategy: {ExecutorType: container}}, podspec: {containers: [{name: site, image: not an image}]}}}`
	f.Run(clierr.ExitIncomplete, "migrate -f -").Says("--command 'site=COMMAND'")
	if got := f.Run(0, "migrate -f - --command", "site=serve --hosts=a,b").Stdout; !strings.Contains(got, "- serve\n  - --hosts=a,b\n") {
		t.Errorf("got\n%s", got)
	}
	f.Run(clierr.ExitUsage, "migrate -f - --command site").Says("a function and its command")
	f.Run(clierr.ExitUsage, "migrate -f - --command other=serve").Says(`no Function named "other"`)
}

func TestMigrateNeedsNoClusterAndTellsByItsExitCodeWhetherAllIsCarried(t *testing.T) {
	f := newMigration(t)
	t.Setenv("KUBECONFIG", f.Write("empty", ""))
	whole := f.Run(0, "migrate -f -")
	if !strings.Contains(whole.Stdout, "namespace: default") || whole.Stderr != "" {
		t.Errorf("got\n%s%s", whole.Stdout, whole.Stderr)
	}
	f.Stdin += fissionTimer + fissionWorkflow
	f.Run(clierr.ExitIncomplete, "migrate -f - -n shop -o name").
		Prints("deployment.apps/python", "function.simmer.dev/hello", "route.simmer.dev/hello", "trigger.simmer.dev/tick").
		Says("Not carried over (1)", "Workflow shop/checkout")
}

func TestMigrateWritesAFolderOnlyOnce(t *testing.T) {
	f := newMigration(t)
	f.Stdin += fissionWorkflow
	f.Run(clierr.ExitIncomplete, "migrate -f - --output-dir out").Prints()
	for name, want := range map[string]string{
		"team/deployment-python.yaml": "image: fission/python-env", "team/function-hello.yaml": "main.py: x = 1",
		"team/route-hello.yaml": "path: /hello", "report.txt": "Workflow",
	} {
		if got, err := os.ReadFile("out/" + name); !strings.Contains(string(got), want) {
			t.Errorf("%s is %q (%v), want %q in it", name, got, err, want)
		}
	}
	f.Run(clierr.ExitUsage, "migrate -f - --output-dir out").Says("not empty")
}

func TestMigrateExplainsMistakes(t *testing.T) {
	f := newMigration(t)
	for line, want := range map[string]string{
		"migrate":                            "one of -f PATH and --from-cluster",
		"migrate -f - --from-cluster":        "one of -f PATH and --from-cluster",
		"migrate -f - -A":                    "needs --from-cluster",
		"migrate -f - --dry-run":             "needs --apply",
		"migrate -f - --archives absent":     "--archives",
		"migrate -f - --runtime python=ruby": "must be python, fastapi, node or exec",
		"migrate -f - --runtime ml=python":   `no Environment named "ml"`,
	} {
		f.Run(clierr.ExitUsage, line).Prints().Says(want)
	}
	f.Run(clierr.ExitFailure, "migrate -f .").Says("has no YAML file")
}

func TestMigrateCreatesNothingIfAnyObjectIsRefused(t *testing.T) {
	f := newMigration(t)
	f.Admit = func(obj client.Object, _ bool) error {
		if _, ok := obj.(*v1alpha1.Route); ok {
			return errors.New("no routes today")
		}
		return nil
	}
	f.Run(clierr.ExitFailure, "migrate -f - --apply").Says("no routes today", "Nothing was created")
	if commandtest.Stored[appsv1.Deployment](f, "python") != nil {
		t.Error("the pool was created")
	}
}

func TestMigrateMovesNoRequestToAFunctionThatIsNotReady(t *testing.T) {
	f := newMigration(t)
	commandtest.Reporting[*v1alpha1.Function](f, "line 1", api.ReasonSyntaxError)
	f.Run(clierr.ExitNotReady, "migrate -f - --apply").Says("SyntaxError", "No route was created")
	if commandtest.Stored[v1alpha1.Route](f, "hello") != nil {
		t.Error("the route was created")
	}
}

const fissionSources = `---
{apiVersion: fission.io/v1, kind: KubernetesWatchTrigger, metadata: {name: pods}, spec: {type: pod, functionref: {name: hello}}}
---
{apiVersion: fission.io/v1, kind: MessageQueueTrigger, metadata: {name: mail}, spec: {mqtkind: keda, topic: mail, functionref: {name: hello}}}
`

func TestMigrateStartsEventsLastAndTakesOverNoRole(t *testing.T) {
	f := newMigration(t)
	f.Stdin += fissionSources
	var want []string
	for _, ref := range []string{
		"deployment.apps/python", "function.simmer.dev/hello", "serviceaccount/pods-watch",
		"role.rbac.authorization.k8s.io/pods-watch", "rolebinding.rbac.authorization.k8s.io/pods-watch",
		"route.simmer.dev/hello", "route.simmer.dev/mail-connector",
		"trigger.simmer.dev/pods", "deployment.apps/mail-connector", "scaledobject.keda.sh/mail-connector",
	} {
		want = append(want, ref+" created in namespace team")
	}
	f.Run(0, "migrate -f - --apply --wait=false").Prints(want...)

	f.Admit = func(obj client.Object, _ bool) error {
		return apierrors.NewAlreadyExists(schema.GroupResource{}, obj.GetName())
	}
	if again := f.Run(0, "migrate -f - --apply --wait=false").Stdout; strings.Count(again, "unchanged") != len(want) {
		t.Errorf("a second run printed\n%s", again)
	}
	role := commandtest.Stored[rbacv1.Role](f, "pods-watch")
	role.Rules[0].Resources = []string{"secrets"}
	f.Must(f.Store.Update(t.Context(), role))
	f.Run(clierr.ExitFailure, "migrate -f - --apply").Says("role.rbac.authorization.k8s.io/pods-watch", "exists with another spec")
}

func TestMigrateSaysThatAQueueNeedsKEDA(t *testing.T) {
	f := newMigration(t)
	f.Stdin += fissionSources
	f.Admit = func(obj client.Object, _ bool) error {
		if kind := obj.GetObjectKind().GroupVersionKind(); kind.Group == "keda.sh" {
			return &meta.NoKindMatchError{GroupKind: kind.GroupKind()}
		}
		return nil
	}
	if got := f.Run(clierr.ExitFailure, "migrate -f - --apply").Says("KEDA is not installed", "Nothing was created"); strings.Contains(got.Stderr, "Simmer is not") {
		t.Errorf("it blames Simmer:\n%s", got.Stderr)
	}
}

func TestMigratePrintsWhatKubectlApplies(t *testing.T) {
	const specs = `{apiVersion: fission.io/v1, kind: Package, metadata: {name: p}, spec: {deployment: {literal: %s}}}
---
{apiVersion: fission.io/v1, kind: Function, metadata: {name: f}, spec: {environment: {name: e}, package: {packageref: {name: p}}}}`
	f := commandtest.New(t)
	for _, code := range []string{commandtest.RandomBytes(250_000), strings.Repeat("a < b\n", 40_000)} {
		f.Stdin = fmt.Sprintf(specs, base64.StdEncoding.EncodeToString([]byte(code)))
		upload := f.Run(0, "migrate -f -").Says("with --apply to send it").AppliedFunction().Spec.Source.Upload
		if upload == nil || upload.Size != int64(len(code)) || upload.FileName == "" {
			t.Errorf("the source is %+v, want the one file that Fission had", upload)
		}
	}
}
