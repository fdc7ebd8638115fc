package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/internal/x/charset"
)

const group = "fission.io"

// GroupVersion is that of Fission's objects.
var GroupVersion = schema.GroupVersion{Group: group, Version: "v1"}

// specFolderKinds exist only in files, and have neither metadata nor spec.
var specFolderKinds = []string{kindUpload, kindDeploymentConfig}

// An Object is one object of the input.
type Object struct {
	manifest.Object
	// project is the folder from which an ArchiveUploadSpec's paths start.
	project string
	// dependency is true if it was read only because another object uses it.
	dependency bool
}

// ReadStream returns the objects in a manifest that is not a file.
func ReadStream(r io.Reader, name string) ([]Object, error) {
	found, err := manifest.Read(r, name, specFolderKinds...)
	return inProject(found, "."), err
}

// ReadPath returns the objects in a manifest, or in the YAML files below a specs folder.
func ReadPath(location string) ([]Object, error) {
	info, err := os.Stat(location)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return readFile(location, filepath.Join(filepath.Dir(location), ".."))
	}
	ignored, err := readSpecIgnore(location)
	if err != nil {
		return nil, err
	}
	var objects []Object
	err = fs.WalkDir(os.DirFS(location), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !isManifest(entry.Name()) || ignored.MatchPath(name, false) {
			return err
		}
		found, err := readFile(filepath.Join(location, name), filepath.Join(location, ".."))
		if errors.Is(err, manifest.ErrEmpty) {
			return nil
		}
		objects = append(objects, found...)
		return err
	})
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s has no YAML file with an object in it; give the folder that 'fission spec apply' reads", location)
	}
	return objects, err
}

// readSpecIgnore reads the list of files that "fission spec apply" passes over.
func readSpecIgnore(dir string) (*gitignore.Matcher, error) {
	name := filepath.Join(dir, ".specignore")
	data, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	ignored := gitignore.New("")
	ignored.AddPatterns(charset.DecodeAny(data), "") // A pattern is matched as bytes.
	return ignored, nil
}

// isManifest leaves out what macOS and Emacs put beside a file.
func isManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))) &&
		!strings.HasPrefix(name, "._") && !strings.HasPrefix(name, ".#")
}

func readFile(name, project string) ([]Object, error) {
	found, err := manifest.ReadFile(name, specFolderKinds...)
	return inProject(found, project), err
}

func inProject(found []manifest.Object, project string) []Object {
	objects := make([]Object, len(found))
	for i, object := range found {
		objects[i] = Object{Object: object, project: project}
	}
	return objects
}

// ReadCluster returns the objects of the given kinds in a namespace, or in all
// if that is empty, with the environments and packages that they use elsewhere
// and the Secrets of their queues.
func ReadCluster(ctx context.Context, c client.Reader, kinds []string, namespace string) ([]Object, error) {
	var objects []Object
	for _, kind := range kinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(GroupVersion.WithKind(kind + "List"))
		if err := c.List(ctx, &list, client.InNamespace(namespace)); err != nil {
			return nil, fmt.Errorf("list each %s: %w", kind, err)
		}
		for _, item := range list.Items {
			objects = append(objects, Object{Object: manifest.Object{Content: item.Object}})
		}
	}

	seen := map[identity]bool{}
	for _, object := range objects {
		d := newDocument(object, namespace)
		for _, id := range d.uses() {
			kind := GroupVersion.WithKind(id.kind)
			listed := namespace == "" || id.key.Namespace == namespace
			if id.kind == kindSecret {
				kind, listed = corev1.SchemeGroupVersion.WithKind(id.kind), false
			}
			if id.key.Name == "" || listed || seen[id] {
				continue
			}
			seen[id] = true
			var used unstructured.Unstructured
			used.SetGroupVersionKind(kind)
			switch err := c.Get(ctx, id.key, &used); {
			case err == nil:
				objects = append(objects, Object{Object: manifest.Object{Content: used.Object}, dependency: true})
			case apierrors.IsNotFound(err), meta.IsNoMatchError(err), id.kind == kindSecret && apierrors.IsForbidden(err):
				// The report says what is missing.
			default:
				return nil, fmt.Errorf("read %s %s, which %s uses: %w", id.kind, id.key, d, err)
			}
		}
	}
	return objects, nil
}

// uses lists the objects without which d cannot be carried over whole.
func (d *document) uses() []identity {
	switch d.kind {
	case kindFunction:
		return []identity{
			{kindEnvironment, d.reference(d.spec.child("environment"))},
			{kindPackage, d.reference(d.spec.child("package").child("packageref"))},
		}
	case kindQueueTrigger:
		return []identity{{kindSecret, types.NamespacedName{Namespace: d.key.Namespace, Name: d.spec.text("secret")}}}
	}
	return nil
}
