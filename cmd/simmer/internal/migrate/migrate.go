// Package migrate turns Fission's objects into Simmer's, and reports all that it
// cannot carry over. It knows Fission's objects only as untyped mappings.
package migrate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/workload"
	"simmer.dev/simmer/internal/x/prose"
)

const (
	kindDeploymentConfig = "DeploymentConfig"
	kindUpload           = "ArchiveUploadSpec"
	kindEnvironment      = "Environment"
	kindPackage          = "Package"
	kindFunction         = "Function"
	kindQueueTrigger     = "MessageQueueTrigger"
	kindDeployment       = "Deployment"
	kindSecret           = "Secret"
)

// Options are the choices of a conversion.
type Options struct {
	// Namespace is for the objects that name none.
	Namespace string
	// SystemNamespace is where Simmer is installed.
	SystemNamespace string
	// Loaders puts the environments with Fission's Python, FastAPI, Node.js and binary
	// images on Simmer's loaders.
	Loaders bool
	// Runtimes names the style of environments with other images.
	Runtimes map[string]string
	// Commands has the commands of container functions, by name, in place of their own.
	Commands map[string][]string
	// ReadImage is needed for container functions whose command is their image's.
	ReadImage workload.ImageReader
	// Cluster has the Secrets and ConfigMaps of container functions. It may be nil.
	Cluster client.Reader
	// ConnectorImages names the connector for a type of queue.
	ConnectorImages map[string]string
	// Archives is a folder with a file NAMESPACE/PACKAGE for each archive that was
	// taken out of Fission's storage.
	Archives string
	// Scratch is an empty folder, which must last until the uploads are sent.
	Scratch string
}

// A Result is what a conversion made.
type Result struct {
	// Objects come after those that they refer to.
	Objects []client.Object
	Report  Report

	uploads map[client.Object]string
	callers map[client.Object]bool
}

// Calls reports whether one of the objects starts to call functions once it exists.
func (r Result) Calls(object client.Object) bool { return r.callers[object] }

// Upload returns the file with the code that one of the objects only declares, or "".
func (r Result) Upload(object client.Object) string { return r.uploads[object] }

// A step converts the documents of one kind.
type step struct {
	kind    string
	convert func(*converter, *document)
}

// steps lists each kind after those that it refers to.
var steps = []step{
	{kindDeploymentConfig, func(_ *converter, d *document) { d.root.ignore("uid") }},
	{kindUpload, (*converter).uploadSpec},
	{kindEnvironment, (*converter).environment},
	{kindPackage, (*converter).codePackage},
	{kindFunction, (*converter).function},
	{"HTTPTrigger", (*converter).httpTrigger},
	{"TimeTrigger", (*converter).timeTrigger},
	{"KubernetesWatchTrigger", (*converter).watchTrigger},
	{kindQueueTrigger, (*converter).queueTrigger},
	{"CanaryConfig", (*converter).canary},
}

// An identity tells an object from all others.
type identity struct {
	kind string
	key  types.NamespacedName
}

type converter struct {
	Options
	ctx    context.Context
	result Result

	documents    map[identity]*document
	uploadSpecs  map[string]*uploadSpec
	environments map[types.NamespacedName]*environment
	packages     map[types.NamespacedName]*codePackage
	// functions holds those that became Functions.
	functions map[types.NamespacedName]bool
	secrets   map[types.NamespacedName]*document
	// taken holds the names of the output.
	taken  map[identity]bool
	routes []route
}

// Convert returns Simmer's objects for Fission's. What it cannot convert is in
// the report; an error means that the options do not fit the input, or that ctx ended.
func Convert(ctx context.Context, objects []Object, options Options) (Result, error) {
	c := &converter{
		Options:      options,
		ctx:          ctx,
		result:       Result{uploads: map[client.Object]string{}, callers: map[client.Object]bool{}},
		documents:    map[identity]*document{},
		uploadSpecs:  map[string]*uploadSpec{},
		environments: map[types.NamespacedName]*environment{},
		packages:     map[types.NamespacedName]*codePackage{},
		functions:    map[types.NamespacedName]bool{},
		secrets:      map[types.NamespacedName]*document{},
		taken:        map[identity]bool{},
	}
	documents := make([]*document, len(objects))
	for i, object := range objects {
		documents[i] = newDocument(object, options.Namespace)
		c.register(documents[i])
	}
	if err := checkNames(options, documents); err != nil {
		return Result{}, err
	}
	for _, step := range steps {
		for _, d := range documents {
			if d.kind == step.kind && d.skipped == nil {
				step.convert(c, d)
			}
		}
	}
	c.skipUnused()
	for _, d := range documents {
		c.result.Report = append(c.result.Report, d.finish()...)
	}
	return c.result, ctx.Err()
}

// register notes a document, or skips it if no step can convert it.
func (c *converter) register(d *document) {
	id := identity{d.kind, d.key}
	if d.kind == kindSecret {
		c.secrets[d.key] = d
	}
	switch {
	case d.group != group:
		d.skip("its apiVersion is not %s; if it is needed, apply it as it is", GroupVersion)
	case !slices.ContainsFunc(steps, func(s step) bool { return s.kind == d.kind }):
		d.skip("Simmer has no such kind")
	case c.documents[id] == nil:
		c.documents[id] = d
	case d.kind != kindDeploymentConfig:
		d.skip("it is in the input more than once, and the first is used")
	}
}

// checkNames refuses options that name what does not exist.
func checkNames(options Options, documents []*document) error {
	has := func(kind, name string) bool {
		return slices.ContainsFunc(documents, func(d *document) bool { return d.kind == kind && d.key.Name == name })
	}
	for _, name := range slices.Sorted(maps.Keys(options.Runtimes)) {
		if chosen := options.Runtimes[name]; !slices.Contains(styleNames(), chosen) {
			return fmt.Errorf("--runtime %s=%s: the runtime must be %s", name, chosen, prose.List(styleNames(), "or"))
		}
		if !has(kindEnvironment, name) {
			return fmt.Errorf("--runtime: the input has no Environment named %q", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(options.Commands)) {
		if !has(kindFunction, name) {
			return fmt.Errorf("--command: the input has no Function named %q", name)
		}
	}
	return nil
}

// skipUnused reports code that is in no Function, since Simmer keeps it nowhere else.
func (c *converter) skipUnused() {
	for _, p := range c.packages {
		if !p.used {
			p.doc.skip("no Function that is carried over uses it")
		}
	}
	for _, u := range c.uploadSpecs {
		if !u.used {
			u.doc.skip("no Package uses it")
		}
	}
}

// whyAbsent says why nothing was made of an object that another refers to.
func (c *converter) whyAbsent(kind string, key types.NamespacedName) string {
	name := cmp.Or(key.Name, `""`)
	if key.Namespace != "" {
		name = key.Namespace + "/" + name
	}
	if c.documents[identity{kind, key}] == nil {
		return fmt.Sprintf("%s %s is not in the input", kind, name)
	}
	return fmt.Sprintf("%s %s is not carried over", kind, name)
}

func (c *converter) emit(objects ...client.Object) {
	c.result.Objects = append(c.result.Objects, objects...)
}

func (c *converter) emitCaller(object client.Object) {
	c.result.callers[object] = true
	c.emit(object)
}

// freeName returns name, or one like it, that fits in a DNS label and that no
// object of that kind in the output has.
func (c *converter) freeName(kind, namespace, name string) string {
	const kept = validation.DNS1123LabelMaxLength - len("-123abc")
	for len(name) > validation.DNS1123LabelMaxLength || c.taken[identity{kind, types.NamespacedName{Namespace: namespace, Name: name}}] {
		sum := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%s-%x", strings.TrimSuffix(name[:min(len(name), kept)], "."), sum[:3])
	}
	return name
}

// takeName is freeName for an object that is sure to be in the output.
func (c *converter) takeName(kind, namespace, name string) string {
	name = c.freeName(kind, namespace, name)
	c.taken[identity{kind, types.NamespacedName{Namespace: namespace, Name: name}}] = true
	return name
}
