package functionspec

import (
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/spec/configuration"
)

// config checks the variables and files of a function and of its build, and the
// name of every object that the spec refers to. Which keys an object has, and so
// whether two write one file, shows only in status.
func config(spec *v1alpha1.FunctionSpec, at *field.Path) field.ErrorList {
	errs := variables(spec.Env, spec.EnvFrom, at)
	errs = append(errs, mounts(configuration.Secret, spec.Secrets, at.Child("secrets"))...)
	errs = append(errs, mounts(configuration.ConfigMap, spec.ConfigMaps, at.Child("configMaps"))...)
	if build, at := spec.Build, at.Child("build"); build != nil {
		errs = append(errs, variables(build.Env, build.EnvFrom, at)...)
		errs = append(errs, mounts(configuration.Secret, build.Secrets, at.Child("secrets"))...)
	}
	for _, ref := range configuration.AllReferences(spec) {
		if len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
			errs = append(errs, field.Invalid(ref.Field, ref.Name, fmt.Sprintf(
				"must name a %s in the function's own namespace: lower-case letters and digits, with '-' or '.' between them", ref.Kind)))
		}
	}
	return errs
}

func variables(env []v1alpha1.EnvVar, envFrom []corev1.EnvFromSource, at *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, v := range env {
		errs = append(errs, variable(v, at.Child("env").Index(i))...)
	}
	for i, from := range envFrom {
		at := at.Child("envFrom").Index(i)
		if (from.SecretRef == nil) == (from.ConfigMapRef == nil) {
			errs = append(errs, field.Invalid(at, field.OmitValueType{}, "set one of secretRef and configMapRef"))
		}
		if problem := configuration.NameProblem(from.Prefix); from.Prefix != "" && problem != "" {
			errs = append(errs, field.Invalid(at.Child("prefix"), from.Prefix, problem))
		}
	}
	return errs
}

func variable(v v1alpha1.EnvVar, at *field.Path) field.ErrorList {
	var errs field.ErrorList
	if problem := configuration.NameProblem(v.Name); problem != "" {
		errs = append(errs, field.Invalid(at.Child("name"), v.Name, problem))
	}
	if problem := configuration.ValueProblem(v.Name, v.Value); problem != "" {
		errs = append(errs, field.Invalid(at.Child("value"), field.OmitValueType{}, problem))
	}
	switch from, at := v.ValueFrom, at.Child("valueFrom"); {
	case from == nil:
	case v.Value != "":
		errs = append(errs, field.Forbidden(at, "set only one of value and valueFrom"))
	case (from.SecretKeyRef == nil) == (from.ConfigMapKeyRef == nil):
		errs = append(errs, field.Invalid(at, field.OmitValueType{}, "set one of secretKeyRef and configMapKeyRef"))
	case from.SecretKeyRef != nil:
		errs = append(errs, objectKey(from.SecretKeyRef.Key, at.Child("secretKeyRef", "key"))...)
	default:
		errs = append(errs, objectKey(from.ConfigMapKeyRef.Key, at.Child("configMapKeyRef", "key"))...)
	}
	return errs
}

func objectKey(key string, at *field.Path) field.ErrorList {
	if len(validation.IsConfigMapKey(key)) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(at, key, "must be a key of the object: letters, digits, '-', '_' and '.'")}
}

func mounts(kind configuration.Kind, list []v1alpha1.Mount, at *field.Path) field.ErrorList {
	var errs field.ErrorList
	seen := map[[2]string]bool{}
	for i, mount := range list {
		folder, below := configuration.Folder(kind, "<namespace>", mount)
		problem := ""
		if !below {
			problem = fmt.Sprintf("must be a folder below %s, such as db or %[1]s/db", kind.Dir())
		} else if mount.MountPath != "" && folder != "." {
			problem = pathProblem(folder, nil)
		}
		place := [2]string{mount.Name, folder}
		if problem != "" {
			errs = append(errs, field.Invalid(at.Index(i).Child("mountPath"), fmt.Sprintf("%.200s", mount.MountPath), problem))
		} else if seen[place] {
			errs = append(errs, field.Invalid(at.Index(i).Child("name"), mount.Name,
				"an earlier entry writes the same files to "+path.Join(kind.Dir(), folder)+"; remove one, or give it another mountPath"))
		}
		seen[place] = true
	}
	return errs
}
