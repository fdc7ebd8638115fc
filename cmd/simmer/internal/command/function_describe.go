package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api"
	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/logs"
	"simmer.dev/simmer/cmd/simmer/internal/pool"
)

const (
	describedInstances = 20
	describedOutput    = 10 // lines
)

func (a *app) functionDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe NAME",
		Short: "Explain a function's state",
		Long: `Explain a function's state: its revision, instances, routes and triggers, where its last
cold start spent its time, and its last failure. If it is not Ready, say what to do next.
A part that you may not read is left out, with the reason.`,
		Example: `  simmer function describe hello

  # In another namespace
  simmer fn describe hello -n shop`,
		ValidArgsFunction: a.completeNames("Function"),
	}
	return withName(cmd, func(cmd *cobra.Command, name string) error { return a.describeFunction(cmd.Context(), name) })
}

func (a *app) describeFunction(ctx context.Context, name string) error {
	if err := a.connect(); err != nil {
		return err
	}
	fn, err := a.getFunction(ctx, name)
	if err != nil {
		return err
	}
	d := &description{app: a, fn: fn}
	d.summary()
	d.table("Instances")(d.instances(ctx))
	d.table("Routes")(d.routes(ctx))
	d.table("Triggers")(d.triggers(ctx))
	d.coldStart()
	d.failure()
	if steps := a.nextSteps(fn); len(steps) > 0 {
		d.section("What to do", "", steps...)
	}
	_, err = fmt.Fprint(a.stdout, d.text.String())
	return errors.Join(err, d.fault)
}

// A description gathers the text about one function.
type description struct {
	*app
	fn   *v1alpha1.Function
	text strings.Builder
	// fault is why parts are missing, unless it is that the user may not read them.
	fault error
}

const describeMargin = 13

// field adds a value, whose further lines keep to its column.
func (d *description) field(name, value string) {
	value = strings.ReplaceAll(strings.TrimSpace(value), "\n", "\n"+strings.Repeat(" ", describeMargin))
	fmt.Fprintf(&d.text, "%-*s%s\n", describeMargin, name+":", value)
}

func (d *description) section(title, summary string, lines ...string) {
	fmt.Fprintf(&d.text, "\n%s\n", strings.TrimSpace(title+": "+summary))
	for _, line := range lines {
		fmt.Fprintf(&d.text, "  %s\n", line)
	}
}

// table returns a function that adds a section of rows, of which the first is the heading.
func (d *description) table(title string) func([][]any, error) {
	return func(rows [][]any, err error) {
		switch {
		case apierrors.IsForbidden(err):
			d.section(title, "not shown", err.Error())
		case err != nil:
			d.section(title, "not shown")
			d.fault = cmp.Or(d.fault, err)
		case len(rows) == 1:
			d.section(title, "none")
		default:
			d.section(title, "", aligned(rows)...)
		}
	}
}

func aligned(rows [][]any) []string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	for _, values := range rows {
		cells := make([]string, len(values))
		for i, value := range values {
			cells[i] = cell(value)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // a Builder takes every write
	return strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
}

func (d *description) summary() {
	fn, status := d.fn, &d.fn.Status
	d.field("Name", fn.Name)
	d.field("Namespace", fn.Namespace)
	d.field("Status", stateText(fn))
	switch {
	case status.Revision == "" && status.LatestRevision == "":
		d.field("Revision", "none yet")
	case status.Revision == "":
		d.field("Revision", status.LatestRevision+", which has not loaded yet")
	case status.Revision != status.LatestRevision:
		d.field("Revision", status.Revision+" serves; the latest is "+status.LatestRevision)
	default:
		d.field("Revision", status.Revision)
	}
	d.field("Environment", fn.Spec.Environment)
	d.field("Source", describeSource(&fn.Spec.Source, sourceStatus(fn)))
	if fn.Spec.Handler != "" {
		d.field("Handler", fn.Spec.Handler)
	}
	d.field("Scaling", scalingText(fn))
	if timeout := fn.Spec.Timeout; timeout != nil {
		d.field("Timeout", timeout.Duration.String())
	}
	for _, kind := range []string{v1alpha1.ConditionDrainable, v1alpha1.ConditionIsolated} {
		if condition := meta.FindStatusCondition(status.Conditions, kind); condition != nil && condition.Status == metav1.ConditionFalse {
			d.field(kind, "no: "+condition.Message)
		}
	}
	d.field("Age", age(fn.CreationTimestamp))
}

func stateText(fn *v1alpha1.Function) string {
	ready, reason, message := readiness(fn.Status.Conditions, fn.Status.ObservedGeneration, fn.Generation)
	switch {
	case reason == "":
		return "Unknown: Simmer has not reported on the current spec"
	case ready == metav1.ConditionTrue:
		return "Ready: " + message
	}
	return fmt.Sprintf("Not ready (%s): %s", reason, message)
}

func scalingText(fn *v1alpha1.Function) string {
	scaling := fn.Spec.Scaling
	text := fmt.Sprintf("%d serving, of %d to %d", fn.Status.Instances, scaling.MinInstances, scaling.MaxInstances)
	if scaling.SingleUse {
		text += "; a fresh pod for each call"
	} else if scaling.Concurrency != nil {
		text += fmt.Sprintf("; concurrency %d", *scaling.Concurrency)
	}
	if scaling.Connections != nil {
		text += fmt.Sprintf("; connections %d", *scaling.Connections)
	}
	if fn.Spec.Lazy {
		text += "; lazy"
	}
	if scaling.IdleTimeout != nil {
		text += fmt.Sprintf("; idle timeout %s", scaling.IdleTimeout.Duration)
	}
	return text
}

func (d *description) instances(ctx context.Context) ([][]any, error) {
	var pods corev1.PodList
	if err := d.client.List(ctx, &pods, client.InNamespace(d.namespace),
		client.MatchingLabels{api.LabelFunction: d.fn.Name}, client.HasLabels{api.LabelEnvironment}); err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	rows := [][]any{{"POD", "REVISION", "STATE", "NODE", "AGE"}}
	for _, pod := range pods.Items[:min(len(pods.Items), describedInstances)] {
		state := "NotReady"
		if !pool.IsLive(&pod) {
			state = "Ending"
		} else if pool.IsReady(&pod) {
			state = "Running"
		}
		rows = append(rows, []any{pod.Name, pod.Labels[api.LabelRevision], state, pod.Spec.NodeName, age(pod.CreationTimestamp)})
	}
	if more := len(pods.Items) - describedInstances; more > 0 {
		rows = append(rows, []any{fmt.Sprintf("and %d more", more)})
	}
	return rows, nil
}

func (d *description) routes(ctx context.Context) ([][]any, error) {
	routes, err := d.routesTo(ctx, d.fn.Name)
	rows := [][]any{{"NAME", "METHODS", "HOST", "PATH", "FUNCTION", "GUARDS", "STATUS"}}
	for _, route := range routes {
		spec := &route.Spec
		rows = append(rows, []any{route.Name, methodsOf(spec), cmp.Or(spec.Host, "*"), pathOf(spec), targetsOf(spec), guardsOf(spec),
			verdict(route.Status.Conditions, route.Status.ObservedGeneration, route.Generation)})
	}
	return rows, err
}

func (d *description) triggers(ctx context.Context) ([][]any, error) {
	var triggers v1alpha1.TriggerList
	if err := d.client.List(ctx, &triggers, client.InNamespace(d.namespace)); err != nil {
		return nil, fmt.Errorf("list triggers: %w", err)
	}
	rows := [][]any{{"NAME", "SOURCE", "DELIVERED", "FAILED", "STATUS"}}
	for _, trigger := range triggers.Items {
		if trigger.Spec.Function != d.fn.Name {
			continue
		}
		status := &trigger.Status
		var delivered, failed string
		if last := status.LastDelivery; last != nil {
			delivered = ago(last.Time)
		}
		if last := status.LastError; last != nil {
			failed = fmt.Sprintf("%s (%s)", ago(last.Time), last.Reason)
		}
		rows = append(rows, []any{trigger.Name, status.Source, delivered, failed, verdict(status.Conditions, status.ObservedGeneration, trigger.Generation)})
	}
	return rows, nil
}

// verdict is Ready, or else says why not.
func verdict(conditions []metav1.Condition, observed, generation int64) string {
	ready, reason, message := readiness(conditions, observed, generation)
	if ready == metav1.ConditionTrue || reason == "" {
		return cmp.Or(reason, "Unknown")
	}
	return reason + ": " + message
}

func ago(t metav1.Time) string { return age(t) + " ago" }

func (d *description) coldStart() {
	start := d.fn.Status.LastColdStart
	if start == nil {
		d.section("Last cold start", "none")
		return
	}
	whole := lengthOf(start)
	phase := func(name string, took metav1.Duration, meaning string) []any {
		return []any{name, roughly(took.Duration), fmt.Sprintf("%.0f%%", 100*took.Seconds()/max(whole, time.Microsecond).Seconds()), meaning}
	}
	d.section("Last cold start", fmt.Sprintf("%s, %s, of revision %s in pod %s", roughly(whole), ago(start.Time), start.Revision, start.Pod),
		aligned([][]any{
			phase("wait", start.Wait, "for a spare pod"),
			phase("claim", start.Claim, "to reach the pod and hear back"),
			phase("fetch", start.Fetch, "to put the code in it"),
			phase("load", start.Load, "to import the code"),
		})...)
}

func (d *description) failure() {
	failure := d.fn.Status.LastFailure
	if failure == nil {
		d.section("Last failure", "none")
		return
	}
	lines, output := logs.Cause(failure), logs.Kept(failure)
	if len(output) > describedOutput {
		lines = append(lines, fmt.Sprintf("Its output ended as follows. For more, run %s.", d.suggest("logs %s", d.fn.Name)))
		output = output[len(output)-describedOutput:]
	}
	for _, line := range output {
		lines = append(lines, "| "+line.Text)
	}
	d.section("Last failure", fmt.Sprintf("%s, %s, of revision %s in pod %s", failure.Reason, ago(failure.Time), failure.Revision, failure.Pod), lines...)
}
