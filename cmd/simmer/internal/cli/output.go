package cli

import (
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	jsonyaml "sigs.k8s.io/yaml"

	"simmer.dev/simmer/cmd/simmer/internal/cluster"
)

// A Format is a value of --output. The empty one is for people.
type Format string

// The values of --output.
const (
	FormatJSON Format = "json"
	FormatYAML Format = "yaml"
	formatName Format = "name"
	FormatWide Format = "wide"
)

// PrintObjects prints objects by name, or as JSON or YAML.
func (a *App) PrintObjects(output Format, asList bool, objects []client.Object) error {
	if output == formatName {
		for _, obj := range objects {
			fmt.Fprintln(a.Stdout, cluster.Ref(obj))
		}
		return nil
	}
	documents := make([]map[string]any, len(objects))
	for i, obj := range objects {
		kind, err := apiutil.GVKForObject(obj, cluster.Scheme)
		if err != nil {
			return err
		}
		documents[i], err = runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			return fmt.Errorf("encode %s: %w", cluster.Ref(obj), err)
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
	return a.PrintDocuments(output, documents)
}

func listOf(items []map[string]any) []map[string]any {
	return []map[string]any{{"apiVersion": "v1", "kind": "List", "items": items}}
}

// PrintDocuments prints what "kubectl apply -f -" reads.
func (a *App) PrintDocuments(output Format, documents []map[string]any) error {
	if output == FormatJSON {
		if len(documents) != 1 {
			documents = listOf(documents)
		}
		return a.printJSON(documents[0])
	}
	// The usual way to YAML, through JSON, alters some characters in a source file.
	encoder := yaml.NewEncoder(a.Data)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return err
		}
	}
	return encoder.Close()
}

// PrintValue prints what is no Kubernetes object, as JSON or as YAML with the same fields.
func (a *App) PrintValue(output Format, value any) error {
	if output == FormatJSON {
		return a.printJSON(value)
	}
	text, err := jsonyaml.Marshal(value)
	if err == nil {
		_, err = a.Data.Write(text)
	}
	return err
}

func (a *App) printJSON(value any) error {
	encoder := json.NewEncoder(a.Data)
	encoder.SetIndent("", "    ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
