package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A document is an object of the input while it is being read.
type document struct {
	Object
	root, spec  fields
	group, kind string
	key         types.NamespacedName
	labels      map[string]string
	annotations map[string]string

	findings Report
	// skipped says why nothing is made of the document, if that is so.
	skipped *Finding
	// consulted is true for a Secret whose keys a connector needs.
	consulted bool
}

func newDocument(object Object, namespace string) *document {
	d := &document{Object: object}
	d.root = fields{doc: d, content: runtime.DeepCopyJSON(object.Content)}
	d.kind = d.root.text("kind")
	d.group, _, _ = strings.Cut(d.root.text("apiVersion"), "/")
	if slices.Contains(specFolderKinds, d.kind) && cmp.Or(d.group, group) == group {
		d.group, d.key.Name = group, d.root.text("name")
		return d
	}

	meta := d.root.child("metadata")
	d.key = types.NamespacedName{Name: meta.text("name"), Namespace: cmp.Or(meta.text("namespace"), namespace)}
	if len(validation.IsDNS1123Subdomain(d.key.Name)) > 0 || len(validation.IsDNS1123Label(d.key.Namespace)) > 0 {
		d.skip(`it needs a metadata.name and a namespace of lower-case letters, digits and "-"`)
	}
	meta.ignore("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink", "finalizers", "ownerReferences")
	d.labels, d.annotations = ownEntries(meta, "labels"), ownEntries(meta, "annotations")
	d.root.ignore("status")
	d.spec = d.root.child("spec")
	return d
}

// applyKeys are the labels and annotations in which a tool notes what it applied.
var applyKeys = []string{"fission-name", "fission-uid", corev1.LastAppliedConfigAnnotation}

// ownerPrefixes start the labels and annotations by which a tool knows its objects. It
// would delete a copy that has them, as no longer in its manifests.
var ownerPrefixes = []string{
	"app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "meta.helm.sh/",
	"argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name",
}

// ownEntries reads the labels or annotations that a person chose.
func ownEntries(meta fields, name string) map[string]string {
	entries := read[map[string]string](meta, name)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if slices.Contains(applyKeys, key) {
			delete(entries, key)
		} else if slices.ContainsFunc(ownerPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			delete(entries, key)
			meta.report(Changed, name, "%s is left off, so that the tool that set it does not take the copy for its own", key)
		}
	}
	return entries
}

func (d *document) String() string {
	return strings.TrimSpace(d.kind + " " + strings.Trim(d.key.String(), "/"))
}

// meta returns the metadata of an object that is made from d.
func (d *document) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: maps.Clone(d.labels), Annotations: maps.Clone(d.annotations)}
}

// reference reads the name of another object, which by default is beside d.
func (d *document) reference(ref fields) types.NamespacedName {
	return types.NamespacedName{Name: ref.text("name"), Namespace: cmp.Or(ref.text("namespace"), d.key.Namespace)}
}

func (d *document) report(level Level, field, format string, args ...any) {
	finding := Finding{Level: level, Object: d.String(), Field: field, Message: fmt.Sprintf(format, args...)}
	if field != "" {
		finding.Place = d.Place(field)
	}
	if !slices.Contains(d.findings, finding) {
		d.findings = append(d.findings, finding)
	}
}

// skip leaves the whole document out. The first reason stands.
func (d *document) skip(format string, args ...any) { d.skipFor("", fmt.Sprintf(format, args...)) }

// skipFor is skip where one field is to blame.
func (d *document) skipFor(field, problem string) {
	if d.skipped == nil {
		d.skipped = &Finding{Level: Lost, Message: strings.TrimPrefix(field+": "+problem, ": "), Place: d.Place(field)}
	}
}

// finish returns the document's findings, with one for each field that was not read.
func (d *document) finish() Report {
	switch {
	case d.kind == kindSecret && d.dependency:
		return nil
	case d.consulted:
		return Report{{Level: Check, Object: d.String(), Message: "only the names of its keys are read, so it must be in the cluster"}}
	case d.skipped != nil:
		d.skipped.Object = d.String()
		return Report{*d.skipped}
	}
	for _, path := range leaves(d.root.content, "") {
		d.report(Lost, path, "Simmer has no place for this field, or does not know it")
	}
	return d.findings
}
