package function_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/cmd/simmer/internal/command/commandtest"
	"simmer.dev/simmer/internal/source/prepare"
)

func TestSourceFlagsChangeOnlyWhatTheyName(t *testing.T) {
	type source = v1alpha1.Source
	const sum = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
	poll := &metav1.Duration{Duration: time.Minute}
	f := commandtest.New(t, commandtest.NewFunction("a"))
	for _, step := range []struct {
		flags string
		want  source
	}{
		{"--git https://git.example/a --git-poll 1m --source-path api --source-secret login",
			source{Git: &v1alpha1.GitSource{URL: "https://git.example/a", PollInterval: poll, Path: "api", SecretName: "login"}}},
		{"--git https://git.example/b --git-ref v1",
			source{Git: &v1alpha1.GitSource{URL: "https://git.example/b", Ref: "v1", PollInterval: poll, Path: "api", SecretName: "login"}}},
		{"--git https://other.example/b --git-ref=", source{Git: &v1alpha1.GitSource{URL: "https://other.example/b", PollInterval: poll, Path: "api"}}},
		{"--url https://files.example/1 --sha256 sha256:" + sum, source{URL: &v1alpha1.URLSource{URL: "https://files.example/1", SHA256: sum}}},
		{"--url https://files.example/2", source{URL: &v1alpha1.URLSource{URL: "https://files.example/2"}}},
		{"--oci shop:1 --oci-insecure --source-secret pull",
			source{OCI: &v1alpha1.OCISource{Image: "shop:1", Insecure: true, PullSecrets: []corev1.LocalObjectReference{{Name: "pull"}}}}},
		{"--source-configmap code", source{ConfigMap: &v1alpha1.ConfigMapSource{Name: "code"}}},
		{"--code hello.py", source{Files: map[string]string{"hello.py": commandtest.HelloCode}}},
	} {
		f.Run(0, "fn update a "+step.flags)
		if diff := cmp.Diff(step.want, commandtest.Stored[v1alpha1.Function](f, "a").Spec.Source); diff != "" {
			t.Fatalf("%s (-want +got):\n%s", step.flags, diff)
		}
	}
	f.Run(clierr.ExitUsage, "fn update a --git-ref v1").Says("needs a source given with --git")
	f.Run(clierr.ExitUsage, "fn update a --code hello.py --git x").Says("only one of --code and --git")
	f.Run(clierr.ExitUsage, "fn create b --env python --url x --sha256 12").Says("64 hex digits")
}

func TestBuildFlags(t *testing.T) {
	f := commandtest.New(t, commandtest.NewFunction("a"))
	expect := func(want *v1alpha1.Build) {
		t.Helper()
		if diff := cmp.Diff(want, commandtest.Stored[v1alpha1.Function](f, "a").Spec.Build); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
	}
	f.Run(0, "fn update a --no-build")
	expect(&v1alpha1.Build{Disabled: true})
	f.Run(0, "fn update a --build-env A=1 --build-secret key:ssh --build-memory 2Gi --build-command", "./build.sh --fast")
	expect(&v1alpha1.Build{
		Command: []string{"./build.sh", "--fast"}, Env: []v1alpha1.EnvVar{{Name: "A", Value: "1"}}, Secrets: []v1alpha1.Mount{{Name: "key", MountPath: "ssh"}},
		Resources: &corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("2Gi")}},
	})
	f.Run(0, "fn update a --reset-build --build-command", "cp -r . $DEPLOY_PKG")
	expect(&v1alpha1.Build{Command: []string{"sh", "-c", "cp -r . $DEPLOY_PKG"}})
	f.Run(0, "fn update a --reset-build")
	expect(nil)
	f.Run(clierr.ExitUsage, "fn update a --build-cpu lots").Says("--build-cpu takes a quantity")
}

func TestRollbackOfABranchPinsTheLastCommitThatDiffers(t *testing.T) {
	built := func(commit, digest string) *v1alpha1.SourceStatus {
		return &v1alpha1.SourceStatus{Resolved: commit, Fetched: &v1alpha1.Blob{}, Artifact: &v1alpha1.Blob{Digest: digest}}
	}
	for want, status := range map[string]*v1alpha1.SourceStatus{
		"one": built("three", "two"),                          // The third commit changed nothing in the folder.
		"two": {Resolved: "three", Fetched: &v1alpha1.Blob{}}, // It failed to build.
	} {
		fn := commandtest.NewFunction("a")
		fn.Spec.Source, fn.Status.Source = v1alpha1.Source{Git: &v1alpha1.GitSource{Ref: "main"}}, status
		f := commandtest.New(t, fn)
		for i, commit := range []string{"one", "two"} {
			r := &appsv1.ControllerRevision{ObjectMeta: commandtest.Named(commit), Revision: int64(i + 1)}
			r.Labels = map[string]string{api.LabelFunction: "a", api.LabelRevision: commit}
			r.Annotations = map[string]string{api.AnnotationSource: fmt.Sprintf(`{"resolved": %q, "fetched": {}, "artifact": {"digest": %[1]q}, "dependencyFiles": [%[1]q]}`, commit)}
			r.OwnerReferences = []metav1.OwnerReference{{UID: fn.UID, Controller: new(true)}}
			r.Data.Raw = []byte(`{"environment": "python", "source": {"git": {"ref": "main"}}}`)
			f.Must(f.Store.Create(t.Context(), r))
		}
		f.Run(0, "fn rollback a")
		fn = commandtest.Stored[v1alpha1.Function](f, "a")
		if survey, _ := prepare.PinnedSurvey(fn); fn.Spec.Source.Git.Ref != want || !cmp.Equal(survey, []string{want}) {
			t.Errorf("the ref is %q and the survey %q, want %q", fn.Spec.Source.Git.Ref, survey, want)
		}
	}
}
