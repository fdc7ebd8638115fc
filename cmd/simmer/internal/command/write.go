package command

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/internal/spec/routeowner"
)

const defaultWaitTimeout = 2 * time.Minute // +limit=default-cli-wait-timeout

// A dryRun is a value of --dry-run.
type dryRun string

const (
	dryRunNone   dryRun = "none"
	dryRunClient dryRun = "client"
	dryRunServer dryRun = "server"
)

// suffix follows the report of a change.
func (mode dryRun) suffix() string {
	return map[dryRun]string{dryRunClient: " (dry run)", dryRunServer: " (server dry run)"}[mode]
}

// addDryRun adds --dry-run, which means client unless it is given one of the other modes.
func addDryRun(cmd *cobra.Command, mode *dryRun, usage string, modes ...dryRun) {
	*mode = dryRunNone
	addChoice(cmd, mode, "dry-run", "", usage, append([]dryRun{dryRunNone}, modes...)...)
	cmd.Flags().Lookup("dry-run").NoOptDefVal = string(dryRunClient)
}

// writeFlags are the flags of every command that changes the cluster.
type writeFlags struct {
	dryRun      dryRun
	output      format
	wait        bool
	waitTimeout time.Duration
}

func (f *writeFlags) addDryRunTo(cmd *cobra.Command) {
	addDryRun(cmd, &f.dryRun, "Save nothing: only show the result, or have the server check it too", dryRunClient, dryRunServer)
}

func (f *writeFlags) addTo(cmd *cobra.Command) {
	f.addDryRunTo(cmd)
	addChoice(cmd, &f.output, "output", "o", "Print the objects in this format", formatJSON, formatYAML, formatName)
	f.addWaitTo(cmd, "Wait until the result is ready for calls", defaultWaitTimeout)
}

func (f *writeFlags) addWaitTo(cmd *cobra.Command, usage string, timeout time.Duration) {
	cmd.Flags().BoolVar(&f.wait, "wait", true, usage)
	cmd.Flags().DurationVar(&f.waitTimeout, "wait-timeout", timeout, "How long to wait")
}

func (f *writeFlags) shouldWait() bool { return f.wait && f.dryRun == dryRunNone }

func (f *writeFlags) printsManifests() bool {
	return f.dryRun == dryRunClient && (f.output == formatYAML || f.output == formatJSON)
}

// A change is what a command did to one object.
type change struct {
	object client.Object
	verb   string
}

const (
	verbCreated   = "created"
	verbUpdated   = "updated"
	verbUnchanged = "unchanged"
	verbDeleted   = "deleted"
)

func (a *app) printChanges(flags writeFlags, changes ...change) error {
	if flags.output != "" {
		objects := make([]client.Object, len(changes))
		for i, c := range changes {
			objects[i] = c.object
			if flags.printsManifests() {
				objects[i] = asManifest(c.object)
				a.warnOfServerSide(objects[i])
			}
		}
		return a.printObjects(flags.output, false, objects)
	}
	for _, c := range changes {
		fmt.Fprintf(a.stdout, "%s %s%s\n", a.ref(c.object), c.verb, flags.dryRun.suffix())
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

func (a *app) writer(mode dryRun) client.Writer {
	if mode == dryRunServer {
		return client.NewDryRunClient(a.client)
	}
	return a.client
}

func (a *app) create(ctx context.Context, mode dryRun, obj client.Object) error {
	if mode == dryRunClient {
		return nil
	}
	// A server older than this CLI must refuse a new field, not drop it.
	return a.writer(mode).Create(ctx, obj, client.FieldValidation("Strict"))
}

// edit reads obj, applies mutate and saves the difference, starting again if
// someone else wrote in between. A patch keeps fields that this CLI does not know.
func (a *app) edit(ctx context.Context, mode dryRun, obj client.Object, mutate func() error) (change, error) {
	result := change{object: obj}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := a.client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		before := obj.DeepCopyObject().(client.Object)
		if err := mutate(); err != nil {
			return err
		}
		if equality.Semantic.DeepEqual(before, obj) {
			result.verb = verbUnchanged
			return nil
		}
		result.verb = verbUpdated
		if mode == dryRunClient {
			return nil
		}
		patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		return a.writer(mode).Patch(ctx, obj, patch, client.FieldValidation("Strict"))
	})
	return result, err
}

// remove deletes the very object that was read, not a namesake made since.
func (a *app) remove(ctx context.Context, mode dryRun, obj client.Object) error {
	if mode == dryRunClient {
		return nil
	}
	return a.writer(mode).Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())})
}

// rehearse has the server check a write that must follow another, so that a
// refusal comes before anything is saved. Its warnings wait for the real write,
// since they may be about the very thing that the first one changes.
func rehearse(ctx context.Context, mode dryRun, write func(context.Context, dryRun) error) error {
	if mode != dryRunNone {
		return nil
	}
	return write(context.WithValue(ctx, muteWarnings{}, true), dryRunServer)
}
