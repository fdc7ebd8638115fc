package jobs

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
)

var settings = Settings{Image: "fetcher", Storage: resource.MustParse(DefaultStorage)}

func TestJobsRunWhereThePoolDoesWithNoneOfItsPrivileges(t *testing.T) {
	pool := PoolOf(&corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{api.LabelEnvironment: "python"}},
		Spec: corev1.PodSpec{
			NodeSelector:     map[string]string{corev1.LabelArchStable: "arm64"},
			ImagePullSecrets: []corev1.LocalObjectReference{{Name: "pull"}},
			RuntimeClassName: new("sandbox"),
			HostNetwork:      true,
			SecurityContext:  &corev1.PodSecurityContext{RunAsUser: new(int64(0))},
			Containers:       []corev1.Container{{Image: "python", Env: []corev1.EnvVar{{Name: "DATABASE", Value: "private"}}}},
		},
	})
	checker, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, plan := range []*Plan{
		Fetch(&v1alpha1.Function{}, &v1alpha1.Source{Git: &v1alpha1.GitSource{SecretName: "login"}}, "", nil, pool, settings),
		Build("team", "digest", "key", &v1alpha1.Build{Secrets: []v1alpha1.Mount{{Name: "index"}}}, prepare.Build{}, pool, settings),
	} {
		job, err := plan.Job(func(access *prepare.Store, _ time.Duration) error { access.Ticket = "TICKET"; return nil })
		if err != nil {
			t.Fatal(err)
		}
		template, pod := &job.Spec.Template, &job.Spec.Template.Spec
		restricted := psa.LevelVersion{Level: psa.LevelRestricted, Version: psa.LatestVersion()}
		if result := policy.AggregateCheckResults(checker.EvaluatePod(restricted, &template.ObjectMeta, pod)); !result.Allowed {
			t.Errorf("%s is not restricted: %s", job.Name, result.ForbiddenDetail())
		}
		if *pod.AutomountServiceAccountToken || template.Labels[api.LabelEnvironment] != "" ||
			pod.NodeSelector[corev1.LabelArchStable] != "arm64" || *pod.RuntimeClassName != "sandbox" || len(pod.ImagePullSecrets) != 1 {
			t.Errorf("%s has the template %+v", job.Name, template)
		}
		for _, container := range append(pod.InitContainers, pod.Containers...) {
			if text := container.String(); strings.Contains(text, "private") || strings.Contains(text, "TICKET") == (container.Name == api.JobBuild) {
				t.Errorf("the container %s has the variables %v", container.Name, container.Env)
			}
			if strings.Contains(container.String(), tokenVolume) == (container.Name == api.JobBuild) {
				t.Errorf("the container %s has the mounts %v", container.Name, container.VolumeMounts)
			}
		}
		if work, token := pod.Volumes[0].EmptyDir, pod.Volumes[1].Projected.Sources[0].ServiceAccountToken; work.SizeLimit.String() != "8Gi" || token.Audience != blobs.TokenAudience {
			t.Errorf("%s has the volumes %v", job.Name, pod.Volumes)
		}
	}
}

func TestDefaultResourcesGiveWayToThoseGiven(t *testing.T) {
	given := &corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")},
	}
	if diff := cmp.Diff(resources("4", "128Mi", "4", "128Mi"), withDefaults(given, resources("100m", "256Mi", "1", "1Gi"))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestJobsRequestTheDiskThatTheyMayFill(t *testing.T) {
	pool, small := PoolOf(&corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: "python"}}}}), Settings{Storage: resource.MustParse("3Gi")}
	own := corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("1Gi")}
	for name, test := range map[string]struct {
		plan *Plan
		want string
	}{
		"fetch":                  {Fetch(&v1alpha1.Function{}, &v1alpha1.Source{}, "", nil, pool, small), "3Gi"},
		"build":                  {Build("team", "", "", &v1alpha1.Build{}, prepare.Build{}, pool, small), "3Gi"},
		"build with its own say": {Build("team", "", "", &v1alpha1.Build{Resources: &corev1.ResourceRequirements{Requests: own, Limits: own}}, prepare.Build{}, pool, small), "1Gi"},
	} {
		var requests, limits []string
		for _, container := range slices.Concat(test.plan.pod.InitContainers, test.plan.pod.Containers) {
			if setsStorage(container.Resources) {
				requests = append(requests, container.Resources.Requests.StorageEphemeral().String())
				limits = append(limits, container.Resources.Limits.StorageEphemeral().String())
			}
		}
		request, limit, volume := strings.Join(requests, "+"), strings.Join(limits, "+"), test.plan.pod.Volumes[0].EmptyDir.SizeLimit.String()
		if request != test.want || limit != test.want || volume != "3Gi" {
			t.Errorf("%s: got the request %s, the limit %s and a volume of %s; want %s twice and 3Gi", name, request, limit, volume, test.want)
		}
	}
}
