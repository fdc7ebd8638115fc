package configuration

import (
	"path"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"simmer.dev/simmer/api/v1alpha1"
)

// reservedPrefix starts the names of the variables that Simmer may set.
const reservedPrefix = "SIMMER_"

// NameProblem says why a function cannot have a variable of this name. It is
// empty if it can.
func NameProblem(name string) string {
	switch {
	case len(validation.IsRelaxedEnvVarName(name)) > 0:
		return "a variable's name must be printable ASCII, without '='"
	case strings.HasPrefix(name, reservedPrefix):
		return "names that start with " + reservedPrefix + " are reserved"
	default:
		return ""
	}
}

// ValueProblem says why a variable cannot have this value. It is empty if it can.
func ValueProblem(name, value string) string {
	switch {
	case len(name)+len(value) > maxVariableBytes:
		return "a variable must be smaller than 128 KiB; give the value as a file"
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return "a variable must be UTF-8 text with no NUL; give the value as a file"
	default:
		return ""
	}
}

// Folder returns where a mount's files go, relative to its kind's Dir, which
// is ".". A mountPath is relative to that too, unless it starts with a slash.
// Folder returns false for one that leads elsewhere.
func Folder(kind Kind, namespace string, mount v1alpha1.Mount) (string, bool) {
	if mount.MountPath == "" {
		return path.Join(namespace, mount.Name), true
	}
	full := path.Clean(mount.MountPath)
	if !path.IsAbs(full) {
		full = path.Join(kind.Dir(), full)
	}
	relative, below := strings.CutPrefix(full+"/", kind.Dir()+"/")
	return path.Clean(relative), below
}
