// Package configuration works out what a Function's env, envFrom, secrets and
// configMaps mean: which objects they name, and which variables and files come
// of them. It does no I/O.
package configuration

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
)

// A Kind is a kind of object that holds values.
type Kind string

// The kinds of object.
const (
	Secret    Kind = "Secret"
	ConfigMap Kind = "ConfigMap"
)

// Dir is where a function finds the files of objects of this kind.
func (k Kind) Dir() string {
	if k == Secret {
		return api.SecretsDir
	}
	return api.ConfigsDir
}

// An Object names a Secret or a ConfigMap in a function's namespace.
type Object struct {
	Kind Kind
	Name string
}

func (o Object) String() string { return fmt.Sprintf("%s %q", o.Kind, o.Name) }

// A Reference is a field that names an object.
type Reference struct {
	Object
	Field *field.Path
}

// References returns the references from which a function's instances are configured.
func References(spec *v1alpha1.FunctionSpec) []Reference {
	var refs references
	at := field.NewPath("spec")
	refs.addEnv(spec.Env, spec.EnvFrom, at)
	refs.addMounts(Secret, spec.Secrets, at.Child("secrets"))
	refs.addMounts(ConfigMap, spec.ConfigMaps, at.Child("configMaps"))
	return refs
}

// AllReferences adds to References those of the source and the build.
func AllReferences(spec *v1alpha1.FunctionSpec) []Reference {
	refs := references(References(spec))
	at := field.NewPath("spec", "source")
	if configMap := spec.Source.ConfigMap; configMap != nil {
		refs.add(ConfigMap, configMap.Name, at.Child("configMap", "name"))
	}
	if url := spec.Source.URL; url != nil && url.SecretName != "" {
		refs.add(Secret, url.SecretName, at.Child("url", "secretName"))
	}
	if git := spec.Source.Git; git != nil && git.SecretName != "" {
		refs.add(Secret, git.SecretName, at.Child("git", "secretName"))
	}
	if oci := spec.Source.OCI; oci != nil {
		for i, secret := range oci.PullSecrets {
			refs.add(Secret, secret.Name, at.Child("oci", "pullSecrets").Index(i).Child("name"))
		}
	}
	if build, at := spec.Build, field.NewPath("spec", "build"); build != nil {
		refs.addEnv(build.Env, build.EnvFrom, at)
		refs.addMounts(Secret, build.Secrets, at.Child("secrets"))
	}
	return refs
}

// OriginOf returns the object that a valid variable takes its value from, or
// zero if it has its own.
func OriginOf(v v1alpha1.EnvVar) Object {
	switch from := v.ValueFrom; {
	case from != nil && from.SecretKeyRef != nil:
		return Object{Secret, from.SecretKeyRef.Name}
	case from != nil && from.ConfigMapKeyRef != nil:
		return Object{ConfigMap, from.ConfigMapKeyRef.Name}
	default:
		return Object{}
	}
}

// OriginOfAll is OriginOf for an entry of envFrom.
func OriginOfAll(from corev1.EnvFromSource) Object {
	switch {
	case from.SecretRef != nil:
		return Object{Secret, from.SecretRef.Name}
	case from.ConfigMapRef != nil:
		return Object{ConfigMap, from.ConfigMapRef.Name}
	default:
		return Object{}
	}
}

type references []Reference

func (r *references) add(kind Kind, name string, at *field.Path) {
	*r = append(*r, Reference{Object{kind, name}, at})
}

func (r *references) addEnv(env []v1alpha1.EnvVar, envFrom []corev1.EnvFromSource, at *field.Path) {
	for i, variable := range env {
		from, at := variable.ValueFrom, at.Child("env").Index(i).Child("valueFrom")
		if from != nil && from.SecretKeyRef != nil {
			r.add(Secret, from.SecretKeyRef.Name, at.Child("secretKeyRef", "name"))
		}
		if from != nil && from.ConfigMapKeyRef != nil {
			r.add(ConfigMap, from.ConfigMapKeyRef.Name, at.Child("configMapKeyRef", "name"))
		}
	}
	for i, from := range envFrom {
		at := at.Child("envFrom").Index(i)
		if from.SecretRef != nil {
			r.add(Secret, from.SecretRef.Name, at.Child("secretRef", "name"))
		}
		if from.ConfigMapRef != nil {
			r.add(ConfigMap, from.ConfigMapRef.Name, at.Child("configMapRef", "name"))
		}
	}
}

func (r *references) addMounts(kind Kind, mounts []v1alpha1.Mount, at *field.Path) {
	for i, mount := range mounts {
		r.add(kind, mount.Name, at.Index(i).Child("name"))
	}
}
