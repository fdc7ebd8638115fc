package cluster

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// DefaultWaitTimeout is how long a result is waited for, apart from its build.
const DefaultWaitTimeout = 2 * time.Minute // +limit=default-cli-wait-timeout

// A DryRun is the mode of a write, as kubectl has it.
type DryRun string

// The modes of a write.
const (
	DryRunNone   DryRun = "none"
	DryRunClient DryRun = "client"
	DryRunServer DryRun = "server"
)

// Suffix follows the report of a change.
func (mode DryRun) Suffix() string {
	return map[DryRun]string{DryRunClient: " (dry run)", DryRunServer: " (server dry run)"}[mode]
}

// WriteOptions say whether a change is saved, and whether its result is waited for.
type WriteOptions struct {
	DryRun      DryRun
	Wait        bool
	WaitTimeout time.Duration
}

// ShouldWait reports whether there is a result to wait for, and a wish to.
func (o WriteOptions) ShouldWait() bool { return o.Wait && o.DryRun == DryRunNone }

// A Change is what was done to one object.
type Change struct {
	Object client.Object
	Verb   string
}

// The verbs of a Change.
const (
	Created   = "created"
	Updated   = "updated"
	Unchanged = "unchanged"
	Deleted   = "deleted"
)

func (c *Connection) writer(mode DryRun) client.Writer {
	if mode == DryRunServer {
		return client.NewDryRunClient(c.Client)
	}
	return c.Client
}

// Create saves a new object.
func (c *Connection) Create(ctx context.Context, mode DryRun, obj client.Object) error {
	if mode == DryRunClient {
		return nil
	}
	// A server older than this CLI must refuse a new field, not drop it.
	return c.writer(mode).Create(ctx, obj, client.FieldValidation("Strict"))
}

// Edit reads obj, applies mutate and saves the difference, starting again if
// someone else wrote in between. A patch keeps fields that this CLI does not know.
func (c *Connection) Edit(ctx context.Context, mode DryRun, obj client.Object, mutate func() error) (Change, error) {
	result := Change{Object: obj}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		before := obj.DeepCopyObject().(client.Object)
		if err := mutate(); err != nil {
			return err
		}
		if equality.Semantic.DeepEqual(before, obj) {
			result.Verb = Unchanged
			return nil
		}
		result.Verb = Updated
		if mode == DryRunClient {
			return nil
		}
		patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		return c.writer(mode).Patch(ctx, obj, patch, client.FieldValidation("Strict"))
	})
	return result, err
}

// Delete deletes the very object that was read, not a namesake made since.
func (c *Connection) Delete(ctx context.Context, mode DryRun, obj client.Object) error {
	if mode == DryRunClient {
		return nil
	}
	return c.writer(mode).Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())})
}

// DryRunFirst has the server check a write that must follow another, so that a
// refusal comes before anything is saved. Its warnings wait for the real write,
// since they may be about the very thing that the first one changes.
func DryRunFirst(ctx context.Context, mode DryRun, write func(context.Context, DryRun) error) error {
	if mode != DryRunNone {
		return nil
	}
	return write(WithoutWarnings(ctx), DryRunServer)
}
