package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/cluster"
	"simmer.dev/simmer/internal/spec/routeowner"
)

// AddDryRun adds --dry-run, which means client unless it is given one of the other modes.
func AddDryRun(cmd *cobra.Command, mode *cluster.DryRun, usage string, modes ...cluster.DryRun) {
	*mode = cluster.DryRunNone
	AddChoice(cmd, mode, "dry-run", "", usage, append([]cluster.DryRun{cluster.DryRunNone}, modes...)...)
	cmd.Flags().Lookup("dry-run").NoOptDefVal = string(cluster.DryRunClient)
}

// WriteFlags are the flags of every command that changes the cluster.
type WriteFlags struct {
	cluster.WriteOptions
	Output Format
}

// AddDryRunTo adds only --dry-run.
func (f *WriteFlags) AddDryRunTo(cmd *cobra.Command) {
	AddDryRun(cmd, &f.DryRun, "Save nothing: only show the result, or have the server check it too", cluster.DryRunClient, cluster.DryRunServer)
}

// AddTo adds all the flags to cmd.
func (f *WriteFlags) AddTo(cmd *cobra.Command) {
	f.AddDryRunTo(cmd)
	AddChoice(cmd, &f.Output, "output", "o", "Print the objects in this format", FormatJSON, FormatYAML, formatName)
	f.AddWaitTo(cmd, "Wait until the result is ready for calls", cluster.DefaultWaitTimeout)
}

// AddWaitTo adds only --wait and --wait-timeout.
func (f *WriteFlags) AddWaitTo(cmd *cobra.Command, usage string, timeout time.Duration) {
	cmd.Flags().BoolVar(&f.Wait, "wait", true, usage)
	cmd.Flags().DurationVar(&f.WaitTimeout, "wait-timeout", timeout, "How long to wait")
}

// PrintsManifests reports whether the output is meant for kubectl apply.
func (f *WriteFlags) PrintsManifests() bool {
	return f.DryRun == cluster.DryRunClient && (f.Output == FormatYAML || f.Output == FormatJSON)
}

// PrintChanges prints a line for each change or, with --output, the objects.
func (a *App) PrintChanges(flags WriteFlags, changes ...cluster.Change) error {
	if flags.Output != "" {
		objects := make([]client.Object, len(changes))
		for i, c := range changes {
			objects[i] = c.Object
			if flags.PrintsManifests() {
				objects[i] = asManifest(c.Object)
				a.WarnOfServerSide(objects[i])
			}
		}
		return a.PrintObjects(flags.Output, false, objects)
	}
	for _, c := range changes {
		fmt.Fprintf(a.Stdout, "%s %s%s\n", cluster.Ref(c.Object), c.Verb, flags.DryRun.Suffix())
	}
	return nil
}

// asManifest returns a copy of obj without what a cluster adds, so that it can be kept in Git.
func asManifest(obj client.Object) client.Object {
	obj = obj.DeepCopyObject().(client.Object)
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetGeneration(0)
	obj.SetCreationTimestamp(metav1.Time{})
	obj.SetOwnerReferences(nil)
	annotations := obj.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(annotations, "deployment.kubernetes.io/revision")
	delete(annotations, routeowner.Annotation)
	obj.SetAnnotations(annotations)
	if status := reflect.ValueOf(obj).Elem().FieldByName("Status"); status.IsValid() {
		status.SetZero()
	}
	return obj
}

// CreateAndPrint creates obj, and reports that.
func (a *App) CreateAndPrint(ctx context.Context, flags WriteFlags, obj client.Object) error {
	if err := a.Create(ctx, flags.DryRun, obj); err != nil {
		return err
	}
	return a.PrintChanges(flags, cluster.Change{Object: obj, Verb: cluster.Created})
}

// WarnOfServerSide names a manifest that is too large for a plain kubectl apply, which
// happens only if its other fields are large, or its code was not packed by this command.
func (a *App) WarnOfServerSide(manifest client.Object) {
	const room = 1 << 10 // for the kind, and the annotation's own name
	// The API's types hold nothing that JSON cannot express.
	copied, _ := json.Marshal(manifest)
	annotations, _ := json.Marshal(manifest.GetAnnotations())
	if len(copied)+len(annotations)+room > apivalidation.TotalAnnotationSizeLimitB {
		a.Warn(fmt.Sprintf("%s is too large for a plain kubectl apply; add --server-side to that", cluster.Ref(manifest)))
	}
}
