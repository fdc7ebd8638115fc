// Package install puts Simmer on a cluster as a Helm release of the embedded chart, and takes it off.
package install

import (
	"errors"
	"io/fs"
	"log/slog"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/manifests"
)

// chartName also names a new release.
const chartName = "simmer"

// ErrNoRegistry means that the values do not say where the images are. The chart's default is only a placeholder.
var ErrNoRegistry = errors.New("missing --registry: say where you pushed Simmer's images, as with 'make images REGISTRY=...'")

// SourceVersion returns the version that the embedded chart gives. Every command asks, so it reads no more than Chart.yaml.
var SourceVersion = sync.OnceValue(func() string {
	data, err := manifests.Files.ReadFile("chart/Chart.yaml")
	var metadata chart.Metadata
	utilruntime.Must(errors.Join(err, yaml.Unmarshal(data, &metadata)))
	return metadata.AppVersion
})

// A Target is where, and as what, the chart is rendered.
type Target struct {
	Namespace string
	// Version is this program's, and the images' tag unless the values name another.
	Version string
	// capabilities describe the cluster, if there is one.
	capabilities *common.Capabilities
}

// Manifests returns what a first install would make, without asking a cluster.
func (t Target) Manifests(given Values) ([]*unstructured.Unstructured, error) {
	values, err := given.over(nil)
	if err != nil {
		return nil, err
	}
	objects, err := t.render(values)
	if err != nil {
		return nil, err
	}
	return append([]*object{t.namespaceFor(objects)}, objects...), nil
}

// render returns the chart's objects, without its hooks, in the order in which Helm applies them.
func (t Target) render(values map[string]any) ([]*object, error) {
	template := action.NewInstall(action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler)))
	template.DryRunStrategy = action.DryRunClient
	template.ReleaseName = chartName
	template.Namespace = t.Namespace
	embedded := t.chart()
	if t.capabilities == nil {
		embedded.Metadata.KubeVersion = "" // Helm would check it against a version of its own choosing.
	} else {
		template.KubeVersion = &t.capabilities.KubeVersion
		template.APIVersions = t.capabilities.APIVersions
	}
	rendered, err := template.Run(embedded, values)
	if err != nil {
		// Helm ends a list of wrong values with blank lines.
		return nil, errors.New(strings.TrimSpace(err.Error()))
	}
	return objectsOf(rendered.(*release.Release))
}

// chart can fail only if the embedded chart is broken, which no test would let pass.
func (t Target) chart() *chart.Chart {
	var files []*archive.BufferedFile
	utilruntime.Must(fs.WalkDir(manifests.Files, "chart", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := manifests.Files.ReadFile(name)
		files = append(files, &archive.BufferedFile{Name: strings.TrimPrefix(name, "chart/"), Data: data})
		return err
	}))
	loaded, err := loader.LoadFiles(files)
	utilruntime.Must(err)
	loaded.Metadata.Version = t.Version
	loaded.Metadata.AppVersion = t.Version
	return loaded
}

// namespace returns Simmer's own, which the chart leaves to whoever installs it.
func (t Target) namespace() *object {
	data, err := manifests.Files.ReadFile("namespace.yaml")
	namespace := &object{}
	utilruntime.Must(errors.Join(err, yaml.Unmarshal(data, namespace)))
	namespace.SetName(t.Namespace)
	return namespace
}

func objectsOf(revision *release.Release) ([]*object, error) {
	found, err := manifest.Read(strings.NewReader(revision.Manifest), "the manifest of release "+revision.Name)
	if err != nil {
		return nil, err
	}
	objects := make([]*object, len(found))
	for i, each := range found {
		objects[i] = &object{Object: each.Content}
	}
	return objects, nil
}
