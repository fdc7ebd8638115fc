// Package cluster reads, writes and waits for objects on a user's behalf. Like the
// packages that build on it, it prints nothing and knows nothing of flags.
package cluster

import (
	"context"
	"io"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"simmer.dev/simmer/internal/kube/kinds"
)

// Scheme holds every kind that the CLI reads or writes.
var Scheme = kinds.Scheme()

// A Connection is a client for one namespace, and the ways to tell its user what is going on. Every field must be set.
type Connection struct {
	Config    *rest.Config
	Client    client.Client
	NewClient func(*rest.Config, client.Options) (client.Client, error)
	Namespace string
	// SystemNamespace is where Simmer is installed.
	SystemNamespace string

	// Log takes lines of progress, and Progress a bar that redraws itself.
	Log, Progress io.Writer
	Warn          func(warnings ...string)
	// Suggest formats a command line, given without the program's name, for a hint.
	Suggest func(format string, args ...any) string

	// StatusLag is how far a status may trail the facts. A failure that has
	// stood for less time may be about to clear.
	StatusLag time.Duration
	// ReminderInterval is the longest that a wait stays silent.
	ReminderInterval time.Duration
}

// In returns a copy of c that acts in another namespace.
func (c *Connection) In(namespace string) *Connection {
	moved := *c
	moved.Namespace = namespace
	return &moved
}

// Key returns the key of a name in the namespace.
func (c *Connection) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: name}
}

// ObjectMeta returns the metadata of a new object in the namespace.
func (c *Connection) ObjectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.Namespace, Name: name}
}

// Ref names obj as kubectl does: function.simmer.dev/hello.
func Ref(obj client.Object) string {
	kind, err := apiutil.GVKForObject(obj, Scheme)
	utilruntime.Must(err) // the commands use only registered types
	return strings.ToLower(kind.GroupKind().String()) + "/" + obj.GetName()
}

// muteWarnings is the context key of requests whose warnings are not shown.
type muteWarnings struct{}

// WithoutWarnings returns a context for requests whose warnings are not shown.
func WithoutWarnings(ctx context.Context) context.Context {
	return context.WithValue(ctx, muteWarnings{}, true)
}

// HandleWarningHeaderWithContext passes the API server's warnings to Warn.
func (c *Connection) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if text != "" && ctx.Value(muteWarnings{}) == nil {
		c.Warn(text)
	}
}
