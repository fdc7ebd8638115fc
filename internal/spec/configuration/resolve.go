package configuration

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/internal/rpc"
)

// Limits on one function's configuration. Names and paths count towards sizes.
const (
	// maxVariableBytes is what Linux lets a process pass to another.
	maxVariableBytes = 128<<10 - len("=\x00") // +limit=config-variable-bytes
	maxEnvBytes      = 1 << 20                // +limit=config-environment-bytes
	maxBytes         = 2 << 20                // +limit=config-bytes
	maxEntries       = 1024                   // +limit=config-entries
)

// Content is what an object holds.
type Content struct {
	UID  types.UID
	Data map[string][]byte
	// BinaryData is a ConfigMap's. As in a pod, it makes files but no variables.
	BinaryData map[string][]byte
}

// entryBytes is what a map spends on a key and a value, however short they are.
const entryBytes = 40

// Size returns the bytes that c, which may be nil, takes in memory.
func (c *Content) Size() int {
	if c == nil {
		return 0
	}
	return size(c.Data) + size(c.BinaryData) + entryBytes*(len(c.Data)+len(c.BinaryData))
}

// Values are what an instance is given.
type Values struct {
	// Config is nil, and Version empty, if there is nothing to give.
	Config *rpc.Config
	// Version changes when Config does, and is the same whoever works it out.
	Version string
}

// A Problem says why a function cannot be configured. It quotes no value.
type Problem struct {
	Reason  api.Reason
	Message string
}

// Resolve returns the values of a valid spec. find returns nil for an object
// that does not exist.
func Resolve(namespace string, spec *v1alpha1.FunctionSpec, find func(Object) *Content) (Values, *Problem) {
	r := resolver{find: find, env: map[string]variable{}, salt: map[types.UID]bool{}}
	for _, from := range spec.EnvFrom {
		r.setAll(from)
	}
	for _, v := range spec.Env {
		r.set(v)
	}
	config := &rpc.Config{
		Env:         map[string]string{},
		SecretFiles: r.files(Secret, namespace, spec.Secrets),
		ConfigFiles: r.files(ConfigMap, namespace, spec.ConfigMaps),
	}
	envBytes := 0
	for _, name := range slices.Sorted(maps.Keys(r.env)) {
		v := r.env[name]
		envBytes += len(name) + len(v.value)
		if envBytes > maxEnvBytes {
			r.invalid("the function's variables are larger than %d MiB; give it the large values as files", maxEnvBytes>>20)
			break
		}
		config.Env[name] = cmp.Or(v.literal, string(v.value))
		r.checkVariable(name, config.GetEnv()[name], v.from)
		if v.from.Kind == Secret {
			config.SecretEnv = append(config.SecretEnv, name)
		}
	}
	entries := len(config.GetEnv()) + len(config.GetSecretFiles()) + len(config.GetConfigFiles())
	switch {
	case entries > maxEntries:
		r.invalid("the function has %d variables and files, and the limit is %d; give it fewer", entries, maxEntries)
	case envBytes+size(config.GetSecretFiles())+size(config.GetConfigFiles()) > maxBytes:
		r.invalid("the function's variables and files are larger than %d MiB; move what is not secret into its source", maxBytes>>20)
	}
	if r.fault != nil || entries == 0 {
		return Values{}, r.fault
	}
	return Values{Config: config, Version: r.version(config)}, nil
}

// A resolver goes on after a fault, and keeps the first.
type resolver struct {
	find func(Object) *Content
	env  map[string]variable
	salt map[types.UID]bool
	// keys counts those that readAll has seen.
	keys  int
	fault *Problem
}

type variable struct {
	value []byte
	// literal is a value in the spec, which is shared with it and so held once.
	literal string
	// from is zero for a value in the spec.
	from Object
}

func (r *resolver) fail(reason api.Reason, format string, args ...any) {
	if r.fault == nil {
		r.fault = &Problem{reason, fmt.Sprintf(format, args...)}
	}
}

func (r *resolver) invalid(format string, args ...any) {
	r.fail(api.ReasonInvalidConfig, format, args...)
}

func (k Kind) notFound() api.Reason {
	if k == Secret {
		return api.ReasonSecretNotFound
	}
	return api.ReasonConfigMapNotFound
}

func (r *resolver) read(object Object, optional bool) Content {
	content := r.find(object)
	if content == nil {
		if !optional {
			r.fail(object.Kind.notFound(), "there is no %s in the function's namespace; create it, or mark it optional", object)
		}
		return Content{}
	}
	if object.Kind == Secret {
		r.salt[content.UID] = true
	}
	return *content
}

// readAll is read for an object whose every key is used. It gives no keys once
// there are too many, which bounds the work that a function can cause.
func (r *resolver) readAll(object Object, optional bool) Content {
	content := r.read(object, optional)
	r.keys += len(content.Data) + len(content.BinaryData)
	if r.keys > maxEntries {
		r.invalid("with %s the function has more than %d variables and files; give it fewer", object, maxEntries)
		return Content{}
	}
	return content
}

func (r *resolver) setAll(from corev1.EnvFromSource) {
	set := func(object Object, optional *bool) {
		for key, value := range r.readAll(object, ptr.Deref(optional, false)).Data {
			r.env[from.Prefix+key] = variable{value: value, from: object}
		}
	}
	if ref := from.SecretRef; ref != nil {
		set(Object{Secret, ref.Name}, ref.Optional)
	}
	if ref := from.ConfigMapRef; ref != nil {
		set(Object{ConfigMap, ref.Name}, ref.Optional)
	}
}

func (r *resolver) set(v v1alpha1.EnvVar) {
	set := func(object Object, key string, optional *bool) {
		if value, ok := r.read(object, ptr.Deref(optional, false)).Data[key]; ok {
			r.env[v.Name] = variable{value: value, from: object}
		} else if !ptr.Deref(optional, false) {
			r.fail(object.Kind.notFound(), "%s has no key %q for the variable %s; add it, or mark it optional", object, key, v.Name)
		}
	}
	switch from := v.ValueFrom; {
	case from == nil:
		r.env[v.Name] = variable{value: []byte(v.Value), literal: v.Value}
	case from.SecretKeyRef != nil:
		set(Object{Secret, from.SecretKeyRef.Name}, from.SecretKeyRef.Key, from.SecretKeyRef.Optional)
	case from.ConfigMapKeyRef != nil:
		set(Object{ConfigMap, from.ConfigMapKeyRef.Name}, from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional)
	}
}

// checkVariable finds in an object what admission finds in a spec.
func (r *resolver) checkVariable(name, value string, from Object) {
	if problem := NameProblem(name); problem != "" {
		r.invalid("%s cannot set the variable %s: %s; rename the key, or give envFrom a prefix", from, name, problem)
	}
	if problem := ValueProblem(name, value); problem != "" {
		r.invalid("%s cannot set the variable %s: %s", from, name, problem)
	}
}

func (r *resolver) files(kind Kind, namespace string, mounts []v1alpha1.Mount) map[string][]byte {
	files, writers := map[string][]byte{}, map[string]Object{}
	clash := func(a, b Object, name string) {
		r.invalid("%s and %s both need %s; give one of them another mountPath", a, b, path.Join(kind.Dir(), name))
	}
	for _, mount := range mounts {
		object := Object{kind, mount.Name}
		folder, ok := Folder(kind, namespace, mount)
		if !ok {
			r.invalid("the mountPath of %s is not below %s", object, kind.Dir())
		}
		content, data := r.readAll(object, mount.Optional), map[string][]byte{}
		maps.Copy(data, content.Data)
		maps.Copy(data, content.BinaryData)
		for _, key := range slices.Sorted(maps.Keys(data)) {
			name := path.Join(folder, key)
			if other, taken := writers[name]; taken {
				clash(other, object, name)
			}
			files[name], writers[name] = data[key], object
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			if other, isFile := writers[dir]; isFile {
				clash(other, writers[name], dir)
			}
		}
	}
	return files
}

func size(entries map[string][]byte) (bytes int) {
	for name, value := range entries {
		bytes += len(name) + len(value)
	}
	return bytes
}

// version is recorded on a node's disk. The Secrets' UIDs are not, so the
// record is of no use in guessing their values.
func (r *resolver) version(config *rpc.Config) string {
	hash := sha256.New()
	fmt.Fprintln(hash, slices.Sorted(maps.Keys(r.salt)))
	writeEntries(hash, config.GetEnv())
	writeEntries(hash, config.GetSecretFiles())
	writeEntries(hash, config.GetConfigFiles())
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func writeEntries[V string | []byte](w io.Writer, entries map[string]V) {
	fmt.Fprintln(w, len(entries))
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(w, "%q %d %s", name, len(entries[name]), entries[name])
	}
}
