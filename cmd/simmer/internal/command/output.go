package command

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	jsonyaml "sigs.k8s.io/yaml"
)

// A format is a value of --output. The empty one is for people.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
	formatName format = "name"
	formatWide format = "wide"
)

// ref names obj as kubectl does: function.simmer.dev/hello.
func (a *app) ref(obj client.Object) string {
	kind, err := apiutil.GVKForObject(obj, a.scheme)
	utilruntime.Must(err) // the commands use only registered types
	return strings.ToLower(kind.GroupKind().String()) + "/" + obj.GetName()
}

// printObjects prints objects by name, or as JSON or YAML.
func (a *app) printObjects(output format, asList bool, objects []client.Object) error {
	if output == formatName {
		for _, obj := range objects {
			fmt.Fprintln(a.stdout, a.ref(obj))
		}
		return nil
	}
	documents := make([]map[string]any, len(objects))
	for i, obj := range objects {
		kind, err := apiutil.GVKForObject(obj, a.scheme)
		if err != nil {
			return err
		}
		documents[i], err = runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return fmt.Errorf("encode %s: %w", a.ref(obj), err)
		}
		document := unstructured.Unstructured{Object: documents[i]}
		document.SetGroupVersionKind(kind)
		document.SetManagedFields(nil)
		document.SetSelfLink("") // A dry run has the webhook's ticket there.
		if status, ok := document.Object["status"].(map[string]any); ok && len(status) == 0 {
			delete(document.Object, "status")
		}
	}
	if asList {
		documents = listOf(documents)
	}
	return a.printDocuments(output, documents)
}

func listOf(items []map[string]any) []map[string]any {
	return []map[string]any{{"apiVersion": "v1", "kind": "List", "items": items}}
}

// printDocuments prints what "kubectl apply -f -" reads.
func (a *app) printDocuments(output format, documents []map[string]any) error {
	if output == formatJSON {
		if len(documents) != 1 {
			documents = listOf(documents)
		}
		return a.printJSON(documents[0])
	}
	// The usual way to YAML, through JSON, alters some characters in a source file.
	encoder := yaml.NewEncoder(a.data)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return err
		}
	}
	return encoder.Close()
}

// printValue prints what is no Kubernetes object, as JSON or as YAML with the same fields.
func (a *app) printValue(output format, value any) error {
	if output == formatJSON {
		return a.printJSON(value)
	}
	text, err := jsonyaml.Marshal(value)
	if err == nil {
		_, err = a.data.Write(text)
	}
	return err
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.data)
	encoder.SetIndent("", "    ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
