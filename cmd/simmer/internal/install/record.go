package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// recordName names a ConfigMap in Simmer's namespace. Later versions read it, so its keys must stay.
const recordName = "simmer-install"

// A record is what an install leaves for the next one, and for an uninstall.
type record struct {
	version string
	values  map[string]any
	// objects lists all that may exist, which after an interrupted upgrade is what either version has.
	objects []reference
}

// A reference names an object. It has no API version, which a cluster's upgrade could retire.
type reference struct {
	// Kind is as in Deployment.apps.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func referenceTo(obj *object) reference {
	return reference{obj.GroupVersionKind().GroupKind().String(), obj.GetNamespace(), obj.GetName()}
}

func referencesTo(objects []*object) []reference {
	references := make([]reference, len(objects))
	for i, obj := range objects {
		references[i] = referenceTo(obj)
	}
	return references
}

func (r reference) groupKind() schema.GroupKind { return schema.ParseGroupKind(r.Kind) }

func (r reference) String() string {
	name := strings.ToLower(r.Kind) + "/" + r.Name
	if r.Namespace != "" {
		name += " in " + r.Namespace
	}
	return name
}

// without returns those of references that are not among others.
func without(references, others []reference) []reference {
	return slices.DeleteFunc(slices.Clone(references), func(r reference) bool { return slices.Contains(others, r) })
}

// readRecord returns an empty record if there is none.
func (c *Cluster) readRecord(ctx context.Context) (record, error) {
	var stored corev1.ConfigMap
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: recordName}, &stored)
	if apierrors.IsNotFound(err) {
		return record{}, nil
	} else if err != nil {
		return record{}, fmt.Errorf("look for an earlier install: %w", err)
	}
	r := record{version: stored.Data["version"]}
	for key, target := range map[string]any{"values.yaml": &r.values, "objects.yaml": &r.objects} {
		if err := yaml.Unmarshal([]byte(stored.Data[key]), target); err != nil {
			return record{}, fmt.Errorf("%s of ConfigMap %s/%s is damaged; mend it, or delete the ConfigMap: %w", key, c.Namespace, recordName, err)
		}
	}
	return r, nil
}

func (c *Cluster) writeRecord(ctx context.Context, r record) error {
	data := map[string]string{"version": r.version}
	for key, content := range map[string]any{"values.yaml": r.values, "objects.yaml": r.objects} {
		text, err := yaml.Marshal(content)
		if err != nil {
			return fmt.Errorf("encode %s: %w", key, err)
		}
		data[key] = string(text)
	}
	stored := corev1apply.ConfigMap(recordName, c.Namespace).WithLabels(map[string]string{labelName: "simmer"}).WithData(data)
	if err := c.Client.Apply(ctx, stored, fieldOwner, client.ForceOwnership); err != nil {
		return fmt.Errorf("record the install: %w", err)
	}
	return nil
}
