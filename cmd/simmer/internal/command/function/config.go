package function

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
	"simmer.dev/simmer/internal/spec/configuration"
)

// configFlags are the flags that give a function variables and files. Each may
// be repeated, and changes only the entry that it names.
type configFlags struct {
	setEnv, unsetEnv    []string
	secrets, configMaps objectFlags

	// What parse made of the flags.
	env     []v1alpha1.EnvVar
	envFrom []corev1.EnvFromSource
}

// objectFlags are the flags that Secrets and ConfigMaps each have.
type objectFlags struct {
	kind                       configuration.Kind
	envFrom, files             []string
	removeEnvFrom, removeFiles []string

	mounts []v1alpha1.Mount
}

func (f *configFlags) addTo(set *pflag.FlagSet) {
	set.StringArrayVar(&f.setEnv, "set-env", nil, "Set a variable, as `NAME=VALUE`; anyone who can read the function sees it")
	f.secrets.addTo(set, configuration.Secret)
	f.configMaps.addTo(set, configuration.ConfigMap)
}

func (f *objectFlags) addTo(set *pflag.FlagSet, kind configuration.Kind) {
	f.kind = kind
	set.StringArrayVar(&f.envFrom, "env-from-"+f.word(), nil,
		fmt.Sprintf("Set a variable for each key of the %s `NAME`, or one as VARIABLE=NAME/KEY", kind))
	set.StringArrayVar(&f.files, f.word(), nil,
		fmt.Sprintf("Give the %s `NAME` as files in %s/NAMESPACE/NAME, or as NAME:FOLDER in %[2]s/FOLDER", kind, kind.Dir()))
}

func (f *configFlags) addRemovalsTo(set *pflag.FlagSet) {
	set.StringArrayVar(&f.unsetEnv, "unset-env", nil, "Remove the variable `NAME`")
	for _, object := range []*objectFlags{&f.secrets, &f.configMaps} {
		set.StringArrayVar(&object.removeEnvFrom, "remove-env-from-"+object.word(), nil,
			fmt.Sprintf("Remove the variables that come from the %s `NAME`", object.kind))
		set.StringArrayVar(&object.removeFiles, "remove-"+object.word(), nil, fmt.Sprintf("Remove the files of the %s `NAME`", object.kind))
	}
}

func (f *objectFlags) word() string { return strings.ToLower(string(f.kind)) }

// parse quotes no value in its errors, since it may be a secret given by mistake.
func (f *configFlags) parse() error {
	for _, setting := range f.setEnv {
		name, value, ok := strings.Cut(setting, "=")
		if !ok || name == "" {
			return clierr.Usagef("--set-env takes NAME=VALUE, such as LOG_LEVEL=debug")
		}
		f.env = append(f.env, v1alpha1.EnvVar{Name: name, Value: value})
	}
	for _, object := range []*objectFlags{&f.configMaps, &f.secrets} { // A Secret's keys win.
		for _, setting := range object.envFrom {
			if err := f.parseEnvFrom(object, setting); err != nil {
				return err
			}
		}
		for _, setting := range object.files {
			name, folder, _ := strings.Cut(setting, ":")
			mount := v1alpha1.Mount{Name: name, MountPath: folder}
			if _, below := configuration.Folder(object.kind, "", mount); name == "" || !below {
				return clierr.Usagef("--%s takes NAME, or NAME:FOLDER with a folder below %s", object.word(), object.kind.Dir())
			}
			object.mounts = append(object.mounts, mount)
		}
	}
	for i, v := range f.env {
		if problem := configuration.NameProblem(v.Name); problem != "" {
			return clierr.Usagef("cannot set the variable %q: %s", v.Name, problem)
		}
		if slices.ContainsFunc(f.env[:i], func(other v1alpha1.EnvVar) bool { return other.Name == v.Name }) {
			return clierr.Usagef("the variable %s is set twice", v.Name)
		}
	}
	return nil
}

func (f *configFlags) parseEnvFrom(object *objectFlags, setting string) error {
	variable, selector, oneKey := strings.Cut(setting, "=")
	name, key, _ := strings.Cut(selector, "/")
	ref, isSecret := corev1.LocalObjectReference{Name: name}, object.kind == configuration.Secret
	if !oneKey {
		ref.Name = setting
	}
	switch {
	case ref.Name == "" || strings.Contains(ref.Name, "/") || oneKey && key == "":
		return clierr.Usagef("--env-from-%s takes the name of a %s, or VARIABLE=NAME/KEY for one of its keys", object.word(), object.kind)
	case oneKey && isSecret:
		f.env = append(f.env, v1alpha1.EnvVar{Name: variable, ValueFrom: &v1alpha1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: ref, Key: key},
		}})
	case oneKey:
		f.env = append(f.env, v1alpha1.EnvVar{Name: variable, ValueFrom: &v1alpha1.EnvVarSource{
			ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: ref, Key: key},
		}})
	case isSecret:
		f.envFrom = append(f.envFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: ref}})
	default:
		f.envFrom = append(f.envFrom, corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: ref}})
	}
	return nil
}

// ApplyTo removes first, so that one command can remove an entry and add it afresh.
func (f *configFlags) applyTo(spec *v1alpha1.FunctionSpec) {
	f.removeFrom(spec)
	for _, v := range f.env {
		if at := slices.IndexFunc(spec.Env, func(old v1alpha1.EnvVar) bool { return old.Name == v.Name }); at >= 0 {
			spec.Env[at] = *v.DeepCopy()
		} else {
			spec.Env = append(spec.Env, *v.DeepCopy())
		}
	}
	for _, from := range f.envFrom {
		if !slices.ContainsFunc(spec.EnvFrom, func(old corev1.EnvFromSource) bool {
			return old.Prefix == "" && configuration.OriginOfAll(old) == configuration.OriginOfAll(from)
		}) {
			spec.EnvFrom = append(spec.EnvFrom, *from.DeepCopy())
		}
	}
	spec.Secrets, spec.ConfigMaps = f.secrets.addMounts(spec.Secrets), f.configMaps.addMounts(spec.ConfigMaps)
}

func (f *objectFlags) addMounts(mounts []v1alpha1.Mount) []v1alpha1.Mount {
	for _, mount := range f.mounts {
		if !slices.ContainsFunc(mounts, func(old v1alpha1.Mount) bool { return old.Name == mount.Name && old.MountPath == mount.MountPath }) {
			mounts = append(mounts, mount)
		}
	}
	return mounts
}

// removeFrom returns a warning for each removal that finds nothing to remove.
func (f *configFlags) removeFrom(spec *v1alpha1.FunctionSpec) (warnings []string) {
	expect := func(found bool, format string, what any) {
		if !found {
			warnings = append(warnings, fmt.Sprintf("the function has no "+format+" to remove", what))
		}
	}
	for _, name := range f.unsetEnv {
		expect(removeAll(&spec.Env, func(v v1alpha1.EnvVar) bool { return v.Name == name }), "variable %q of its own", name)
	}
	remove := func(flags *objectFlags, mounts *[]v1alpha1.Mount) {
		for _, name := range flags.removeEnvFrom {
			object := configuration.Object{Kind: flags.kind, Name: name}
			keys := removeAll(&spec.Env, func(v v1alpha1.EnvVar) bool { return configuration.OriginOf(v) == object })
			whole := removeAll(&spec.EnvFrom, func(from corev1.EnvFromSource) bool { return configuration.OriginOfAll(from) == object })
			expect(keys || whole, "variables from %s", object)
		}
		for _, name := range flags.removeFiles {
			expect(removeAll(mounts, func(m v1alpha1.Mount) bool { return m.Name == name }), "files of %s", configuration.Object{Kind: flags.kind, Name: name})
		}
	}
	remove(&f.secrets, &spec.Secrets)
	remove(&f.configMaps, &spec.ConfigMaps)
	return warnings
}

func removeAll[T any](list *[]T, matches func(T) bool) (found bool) {
	before := len(*list)
	*list = slices.DeleteFunc(*list, matches)
	return len(*list) < before
}

// ParseVariables reads the values of --set-env.
func ParseVariables(settings []string) (map[string]string, error) {
	flags := configFlags{setEnv: settings}
	err := flags.parse()
	variables := map[string]string{}
	for _, variable := range flags.env {
		variables[variable.Name] = variable.Value
	}
	return variables, err
}
