// Package install puts Simmer on a cluster from the embedded chart, and takes it off.
package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/manifest"
	"simmer.dev/simmer/manifests"
)

// The chart's objects are of many kinds, some of which the CLI has no types for.
type object = unstructured.Unstructured

const (
	labelName      = "app.kubernetes.io/name"
	labelManagedBy = "app.kubernetes.io/managed-by"
	annotationHook = "helm.sh/hook"
	// annotationPolicy marks what holds users' data, and so outlives an uninstall.
	annotationPolicy = "helm.sh/resource-policy"
)

// embeddedChart can fail only if the chart is broken, which no test would let pass.
var embeddedChart = sync.OnceValue(func() *chart.Chart {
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
	return loaded
})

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
	// Version is this program's release, and the images' tag unless the values name another.
	Version string
	// KubernetesVersion and APIVersions describe the cluster, if there is one.
	KubernetesVersion string
	APIVersions       []string
}

// Discover fills in what describes the cluster.
func (t *Target) Discover(ctx context.Context, server *discovery.DiscoveryClient) error {
	running, err := server.ServerVersionWithContext(ctx)
	if err != nil {
		return fmt.Errorf("reach the cluster: %w", err)
	}
	groups, err := server.ServerGroupsWithContext(ctx)
	if err != nil {
		return fmt.Errorf("list the cluster's APIs: %w", err)
	}
	t.KubernetesVersion, t.APIVersions = running.GitVersion, metav1.ExtractGroupVersions(groups)
	return nil
}

// Manifests returns what a first install would make, without asking a cluster.
func (t Target) Manifests(given Values) ([]*unstructured.Unstructured, error) {
	objects, err := t.renderForInstall(given)
	if err != nil {
		return nil, err
	}
	namespace, err := t.namespace()
	return append([]*object{namespace}, objects...), err
}

func (t Target) renderForInstall(values Values) ([]*object, error) {
	least := strings.TrimPrefix(embeddedChart().Metadata.KubeVersion, ">=")
	if running, err := version.ParseGeneric(t.KubernetesVersion); err == nil && !running.AtLeast(version.MustParseGeneric(least)) {
		return nil, fmt.Errorf("the cluster runs Kubernetes %s, and Simmer needs %s or later", running, version.MustParseGeneric(least))
	}
	merged, err := values.merged()
	if err != nil {
		return nil, err
	}
	if _, found, _ := unstructured.NestedFieldNoCopy(merged, "image", "registry"); !found {
		return nil, ErrNoRegistry
	}
	return t.render(values)
}

// ErrNoRegistry means that the values do not say where the images are. The chart's default is only a placeholder.
var ErrNoRegistry = errors.New("missing --registry: say where you pushed Simmer's images, as with 'make images REGISTRY=...'")

// render returns the chart's objects, without Helm's hooks, in the order in which to apply them.
func (t Target) render(values Values) ([]*object, error) {
	stamped, metadata := *embeddedChart(), *embeddedChart().Metadata
	metadata.AppVersion, stamped.Metadata = t.Version, &metadata
	merged, err := values.merged()
	if err != nil {
		return nil, err
	}
	const skipValidation = true // Helm's would not say which line is wrong.
	scope, err := util.ToRenderValuesWithSchemaValidation(&stamped, merged,
		common.ReleaseOptions{Name: "simmer", Namespace: t.Namespace}, &common.Capabilities{APIVersions: t.APIVersions}, skipValidation)
	if err != nil {
		return nil, fmt.Errorf("merge the values: %w", err)
	}
	if err := values.validate(scope["Values"].(common.Values), stamped.Schema); err != nil {
		return nil, err
	}
	files, err := engine.Render(&stamped, scope)
	if err != nil {
		return nil, fmt.Errorf("render the chart: %w", err)
	}
	var objects []*object
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Ext(name) != ".yaml" {
			continue
		}
		found, err := manifest.Read(strings.NewReader(files[name]), name)
		if err != nil && !errors.Is(err, manifest.ErrEmpty) {
			return nil, fmt.Errorf("read the rendered chart: %w", err)
		}
		for _, each := range found {
			if obj := (&object{Object: each.Content}); obj.GetAnnotations()[annotationHook] == "" {
				objects = append(objects, obj)
			}
		}
	}
	slices.SortStableFunc(objects, func(a, b *object) int { return cmp.Compare(stageOf(a.GetKind()), stageOf(b.GetKind())) })
	return objects, nil
}

// namespace returns Simmer's own, which the chart leaves to whoever installs it.
func (t Target) namespace() (*object, error) {
	data, err := manifests.Files.ReadFile("namespace.yaml")
	if err != nil {
		return nil, err
	}
	found, err := manifest.Read(bytes.NewReader(data), "namespace.yaml")
	if err != nil {
		return nil, err
	}
	namespace := &object{Object: found[0].Content}
	namespace.SetName(t.Namespace)
	return namespace, nil
}

// A stage orders kinds so that each object finds what it needs. They are deleted in reverse.
type stage int

const (
	stageNamespaces stage = iota
	stageLimits
	stageSupport
	stageBindings
	stageWorkloads
	stageWebhooks
)

func stageOf(kind string) stage {
	switch kind {
	case "Namespace":
		return stageNamespaces
	case "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "NetworkPolicy":
		return stageLimits
	case "RoleBinding", "ClusterRoleBinding":
		return stageBindings
	case "Deployment":
		return stageWorkloads
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return stageWebhooks
	}
	return stageSupport
}

func isSimmers(obj *object) bool { return obj.GetLabels()[labelName] == "simmer" }

// holdsData needs the label too, since people put the annotation on whatever they hold dear.
func holdsData(obj *object) bool {
	return isSimmers(obj) && obj.GetAnnotations()[annotationPolicy] == "keep"
}
