package function

import (
	"cmp"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/cli"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/internal/spec/configuration"
	"simmer.dev/simmer/runtimes/exec/shellword"
)

// buildFlags are the flags that set a Function's spec.build.
type buildFlags struct {
	set *pflag.FlagSet

	disabled, reset             bool
	image, command, cpu, memory string
	timeout                     time.Duration
	config                      configFlags

	// limits is what parse made of --build-cpu and --build-memory.
	limits corev1.ResourceList
}

func (f *buildFlags) addTo(set *pflag.FlagSet) {
	f.set, f.config.secrets.kind = set, configuration.Secret
	set.BoolVar(&f.disabled, "no-build", false, "Run the source as it is, even if it has something to install or compile")
	set.StringVar(&f.image, "build-image", "", "`IMAGE` that runs the build (initially the pool's)")
	set.StringVar(&f.command, "build-command", "", "`COMMAND` that builds $SRC_PKG into $DEPLOY_PKG; with a shell's syntax, sh runs it")
	set.StringArrayVar(&f.config.setEnv, "build-env", nil, "As --set-env `NAME=VALUE`, for the build")
	set.StringArrayVar(&f.config.secrets.envFrom, "build-env-from-secret", nil, "As --env-from-secret `NAME`, for the build")
	set.StringArrayVar(&f.config.secrets.files, "build-secret", nil, "As --secret `NAME`, for the build")
	set.DurationVar(&f.timeout, "build-timeout", 0, "How long the build may take (initially 10m)")
	set.StringVar(&f.cpu, "build-cpu", "", "The build's CPU `LIMIT` (initially 1)")
	set.StringVar(&f.memory, "build-memory", "", "The build's memory `LIMIT` (initially 1Gi)")
}

func (f *buildFlags) addRemovalsTo(set *pflag.FlagSet) {
	set.BoolVar(&f.reset, "reset-build", false, "Drop the build's earlier settings")
}

func (f *buildFlags) parse() error {
	if f.set.Changed("build-timeout") && f.timeout < time.Millisecond {
		return clierr.Usagef("--build-timeout must be at least 1ms")
	}
	if f.disabled && f.image+f.command != "" {
		return clierr.Usagef("--no-build leaves nothing for --build-image or --build-command to do")
	}
	f.limits = corev1.ResourceList{}
	for name, text := range map[corev1.ResourceName]string{corev1.ResourceCPU: f.cpu, corev1.ResourceMemory: f.memory} {
		if !f.set.Changed("build-" + string(name)) {
			continue
		}
		limit, err := resource.ParseQuantity(text)
		if err != nil || limit.Sign() <= 0 {
			return clierr.Usagef("--build-%s takes a quantity, such as 2 for CPU or 4Gi for memory", name)
		}
		f.limits[name] = limit
	}
	if err := f.config.parse(); err != nil {
		return clierr.Usagef("the build's variables and Secrets are written as a function's: %v", err)
	}
	return nil
}

func (f *buildFlags) applyTo(spec *v1alpha1.FunctionSpec) {
	build := spec.Build
	if build == nil || f.reset {
		build = &v1alpha1.Build{}
	}
	build.Disabled = build.Disabled && f.image+f.command == "" // Naming a build turns it on.
	cli.SetIfGiven(f.set, "no-build", &build.Disabled, f.disabled)
	cli.SetIfGiven(f.set, "build-image", &build.Image, f.image)
	cli.SetIfGiven(f.set, "build-command", &build.Command, splitCommand(f.command))
	cli.SetIfGiven(f.set, "build-timeout", &build.Timeout, &metav1.Duration{Duration: f.timeout})
	for name, limit := range f.limits {
		build.Resources = cmp.Or(build.Resources, &corev1.ResourceRequirements{})
		if build.Resources.Limits == nil {
			build.Resources.Limits = corev1.ResourceList{}
		}
		build.Resources.Limits[name] = limit
	}
	config := v1alpha1.FunctionSpec{Env: build.Env, EnvFrom: build.EnvFrom, Secrets: build.Secrets}
	f.config.applyTo(&config)
	build.Env, build.EnvFrom, build.Secrets = config.Env, config.EnvFrom, config.Secrets
	switch {
	case !equality.Semantic.DeepEqual(build, &v1alpha1.Build{}):
		spec.Build = build
	case f.reset || f.set.Changed("no-build"):
		spec.Build = nil
	}
}

// splitCommand uses a shell only for a command that needs one, since an image may have none.
func splitCommand(command string) []string {
	if words, ok := shellword.Split(command); ok {
		return words
	}
	return []string{"sh", "-c", command}
}
