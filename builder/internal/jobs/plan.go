// Package jobs makes the Jobs that fetch and build sources, and reads how they fare.
package jobs

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/source/blobs"
	"simmer.dev/simmer/internal/source/prepare"
	"simmer.dev/simmer/internal/spec/configuration"
)

const (
	// workDir is where Fission's builder images expect to work.
	workDir     = "/packages"
	workVolume  = "work"
	secretsDir  = "/var/run/simmer/secrets"
	tokenVolume = "store-token"
	tokenFile   = "/var/run/simmer/store/token"
	// tokenLifetime is the least that Kubernetes allows. The kubelet renews the token.
	tokenLifetime = 10 * time.Minute

	// transferTimeout is how long a fetch may take, and all of a build's Job but the build.
	transferTimeout = 15 * time.Minute
	// finishedTTL is how long a finished build's log can be read.
	finishedTTL = time.Hour
)

// DefaultStorage is the disk that a Job has, unless the installation says otherwise.
const DefaultStorage = "8Gi" // +limit=build-volume-size

// Settings are what the installation decides about a Job.
type Settings struct {
	// Image holds the program that fetches, downloads and uploads.
	Image string
	// Storage is the size of the Job's volume.
	Storage resource.Quantity
}

// A Plan is a Job that has no tickets yet.
type Plan struct {
	kind, namespace string
	deadline        time.Duration
	pod             corev1.PodSpec
	// tasks has an entry for each container.
	tasks map[string]*prepare.Task
	// Name is the Job's. Plans that would do the same work have the same one.
	Name string
}

// Hash returns a checksum of values, in hex.
func Hash(values ...any) string {
	encoded, _ := json.Marshal(values) // They are API types, strings and numbers.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

func newPlan(kind, namespace string, pool *Pool, storage resource.Quantity, deadline time.Duration) *Plan {
	p := &Plan{kind: kind, namespace: namespace, deadline: deadline, pod: *pool.placement.DeepCopy(), tasks: map[string]*prepare.Task{}}
	p.pod.RestartPolicy = corev1.RestartPolicyNever
	p.pod.AutomountServiceAccountToken, p.pod.EnableServiceLinks = new(false), new(false)
	p.pod.TerminationGracePeriodSeconds = new(int64(5))
	p.pod.SecurityContext = &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	p.pod.Volumes = []corev1.Volume{
		{Name: workVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: &storage}}},
		{Name: tokenVolume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{
			ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
				Audience: blobs.TokenAudience, ExpirationSeconds: new(int64(tokenLifetime.Seconds())), Path: path.Base(tokenFile),
			},
		}}}}},
	}
	return p
}

// Fetch plans to fetch a function's url, oci or git source, unless it still resolves to known.
func Fetch(function *v1alpha1.Function, source *v1alpha1.Source, known string, hosts []prepare.HostList, pool *Pool, settings Settings) *Plan {
	p := newPlan(api.JobFetch, function.Namespace, pool, settings.Storage, transferTimeout)
	task := &prepare.Task{Source: source, Known: known, Hosts: hosts, Store: &prepare.Store{Namespace: p.namespace}}
	container := p.addStep(api.JobFetch, settings.Image, task)
	reserveStorage(&container, settings.Storage)
	container.Env = append(slices.Clone(pool.proxies), corev1.EnvVar{Name: "GOMEMLIMIT", Value: "400MiB"})
	for _, name := range credentials(source) {
		p.mount(&container, corev1.SecretVolumeSource{SecretName: name}, "")
	}
	p.pod.Containers = []corev1.Container{container}
	p.Name = "simmer-fetch-" + Hash(function.UID, p.pod, p.tasks)[:16]
	// The same spec may give other content each time, so no fetch shares a key.
	task.Store.Key = Hash(rand.Text())
	return p
}

func credentials(source *v1alpha1.Source) (names []string) {
	switch {
	case source.URL != nil && source.URL.SecretName != "":
		names = append(names, source.URL.SecretName)
	case source.Git != nil && source.Git.SecretName != "":
		names = append(names, source.Git.SecretName)
	case source.OCI != nil:
		for _, secret := range source.OCI.PullSecrets {
			names = append(names, secret.Name)
		}
	}
	return names
}

// Build plans to build a blob, and to store the result under key. The build's own
// container gets no ticket or token: one before it downloads, and one after it uploads.
func Build(namespace, digest, key string, spec *v1alpha1.Build, work prepare.Build, pool *Pool, settings Settings) *Plan {
	work.Timeout = prepare.BuildTimeout(spec)
	p := newPlan(api.JobBuild, namespace, pool, settings.Storage, work.Timeout+transferTimeout)
	build := p.addStep(api.JobBuild, cmp.Or(spec.Image, pool.Image), &prepare.Task{Build: &work})
	build.Command[0] = path.Join(workDir, prepare.Program)
	if spec.Image == "" {
		build.ImagePullPolicy = pool.pullPolicy
	}
	build.Resources = withDefaults(spec.Resources, resources("100m", "256Mi", "1", "1Gi"))
	build.SecurityContext.RunAsUser, build.SecurityContext.ReadOnlyRootFilesystem = &pool.user, nil
	build.SecurityContext = cmp.Or(spec.SecurityContext, build.SecurityContext)
	build.Env = slices.DeleteFunc(slices.Clone(pool.proxies), func(proxy corev1.EnvVar) bool {
		return slices.ContainsFunc(spec.Env, func(v v1alpha1.EnvVar) bool { return v.Name == proxy.Name })
	})
	p.configure(&build, spec)
	p.pod.InitContainers = []corev1.Container{
		p.addStep("download", settings.Image, &prepare.Task{Store: &prepare.Store{Namespace: namespace, Digest: digest}}),
		build,
	}
	upload := p.addStep("upload", settings.Image, &prepare.Task{Store: &prepare.Store{Namespace: namespace, Key: key}})
	if !setsStorage(build.Resources) {
		reserveStorage(&upload, settings.Storage)
	}
	p.pod.Containers = []corev1.Container{upload}
	p.Name = "simmer-build-" + Hash(p.pod, p.tasks)[:16]
	return p
}

// configure gives a build its variables and files. The Secrets behind variables
// are mounted too, since only so can their values be masked in the log.
func (p *Plan) configure(build *corev1.Container, spec *v1alpha1.Build) {
	for _, v := range spec.Env {
		variable := corev1.EnvVar{Name: v.Name, Value: literal(v.Value)}
		if from := v.ValueFrom; from != nil {
			variable.ValueFrom = &corev1.EnvVarSource{SecretKeyRef: from.SecretKeyRef, ConfigMapKeyRef: from.ConfigMapKeyRef}
			if ref := from.SecretKeyRef; ref != nil {
				p.mount(build, corev1.SecretVolumeSource{SecretName: ref.Name, Items: []corev1.KeyToPath{{Key: ref.Key, Path: "value"}}, Optional: ref.Optional}, "")
			}
		}
		build.Env = append(build.Env, variable)
	}
	build.EnvFrom = spec.EnvFrom
	for _, from := range spec.EnvFrom {
		if ref := from.SecretRef; ref != nil {
			p.mount(build, corev1.SecretVolumeSource{SecretName: ref.Name, Optional: ref.Optional}, "")
		}
	}
	for _, secret := range spec.Secrets {
		if folder, ok := configuration.Folder(configuration.Secret, p.namespace, secret); ok {
			p.mount(build, corev1.SecretVolumeSource{SecretName: secret.Name, Optional: &secret.Optional}, path.Join(api.SecretsDir, folder))
		}
	}
}

// mount gives a container a Secret, in the folder at if its place matters.
func (p *Plan) mount(container *corev1.Container, secret corev1.SecretVolumeSource, at string) {
	name := "secret-" + strconv.Itoa(len(p.pod.Volumes))
	at = cmp.Or(at, path.Join(secretsDir, name))
	p.pod.Volumes = append(p.pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &secret}})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: at, ReadOnly: true})
	task := p.tasks[container.Name]
	task.Secrets = append(task.Secrets, at)
}

// addStep records a task, and returns the container that runs that step of simmer-source. It passes Pod
// Security "restricted", and has all the values that a quota asks for.
func (p *Plan) addStep(name, image string, task *prepare.Task) corev1.Container {
	task.Dir = workDir
	p.tasks[name] = task
	mounts := []corev1.VolumeMount{{Name: workVolume, MountPath: workDir}}
	if task.Store != nil {
		task.Store.TokenFile = tokenFile
		mounts = append(mounts, corev1.VolumeMount{Name: tokenVolume, MountPath: path.Dir(tokenFile), ReadOnly: true})
	}
	return corev1.Container{
		Name: name, Image: image, Command: []string{"/" + prepare.Program, name},
		VolumeMounts: mounts,
		Resources:    resources("50m", "64Mi", "1", "512Mi"),
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

// literal keeps the kubelet from expanding $(NAME) in a value.
func literal(value string) string { return strings.ReplaceAll(value, "$", "$$") }

// Job returns the plan's Job. It has delegate complete each task's access to the store.
func (p *Plan) Job(delegate func(*prepare.Store, time.Duration) error) (*batchv1.Job, error) {
	pod := p.pod.DeepCopy()
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			task := p.tasks[containers[i].Name]
			if task.Store != nil {
				if err := delegate(task.Store, p.deadline); err != nil {
					return nil, err
				}
			}
			encoded, err := json.Marshal(task)
			if err != nil {
				return nil, err
			}
			containers[i].Env = append(containers[i].Env, corev1.EnvVar{Name: prepare.EnvTask, Value: literal(string(encoded))})
		}
	}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: p.Name, Labels: map[string]string{api.LabelJob: p.kind}},
		Spec: batchv1.JobSpec{
			BackoffLimit:            new(int32(0)), // The builder retries, with new tickets.
			ActiveDeadlineSeconds:   new(int64(p.deadline.Seconds())),
			TTLSecondsAfterFinished: new(int32(finishedTTL.Seconds())),
			Template:                corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{api.LabelJob: p.kind}}, Spec: *pod},
		},
	}, nil
}
