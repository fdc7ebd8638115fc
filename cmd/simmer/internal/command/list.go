package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/api/v1alpha1"
)

// A lister adds the selected objects to a listing, even if some are missing and it returns an error.
type lister func(context.Context, *selection, client.InNamespace, *listing) error

// withList makes cmd the list command of a kind. table holds its columns.
func (a *app) withList(cmd *cobra.Command, kind string, table listing, list lister) *cobra.Command {
	var flags listFlags
	flags.addTo(cmd)
	selected := a.addSelection(cmd, kind)
	cmd.Use, cmd.Aliases = "list [NAME...]", []string{"ls", "get"}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && flags.allNamespaces {
			return usagef("give either names or --all-namespaces")
		}
		if err := selected.take(cmd, args); err != nil {
			return err
		}
		if err := a.connect(); err != nil {
			return err
		}
		err := list(cmd.Context(), selected, a.scope(flags), &table)
		if len(table.rows) == 0 && (err != nil || len(args) > 0) {
			return err
		}
		table.plural, table.single = selected.String(), len(args) == 1 && len(table.objects) == 1
		return cmp.Or(a.printListing(flags, &table), err)
	}
	return cmd
}

// rowsOf returns the lister of a kind that has a row for each object.
func rowsOf[T client.Object](a *app, cells func(T) []any) lister {
	return func(ctx context.Context, selected *selection, scope client.InNamespace, table *listing) error {
		objects, err := a.find(ctx, selected, scope)
		for _, obj := range objects {
			table.add(obj, cells(obj.(T))...)
		}
		return err
	}
}

// A listing is the result of a list command, ready for any format.
type listing struct {
	// plural names what is listed.
	plural string
	// The wide columns follow the others, in --output=wide alone.
	columns, wideColumns []string
	rows                 []row
	objects              []client.Object
	// single is true if one object was asked for, which JSON and YAML then show without a List.
	single bool
}

type row struct {
	namespace string
	cells     []any
}

func (l *listing) add(obj client.Object, cells ...any) {
	l.objects = append(l.objects, obj)
	l.rows = append(l.rows, row{obj.GetNamespace(), cells})
}

// listFlags are the flags of every list command.
type listFlags struct {
	output                   format
	allNamespaces, noHeaders bool
}

func (f *listFlags) addOutputTo(cmd *cobra.Command) {
	addChoice(cmd, &f.output, "output", "o", "Output format", formatJSON, formatYAML, formatWide, formatName)
	cmd.Flags().BoolVar(&f.noHeaders, "no-headers", false, "Leave out the names of the columns")
}

func (f *listFlags) addTo(cmd *cobra.Command) {
	f.addOutputTo(cmd)
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "List every namespace")
}

func (a *app) scope(flags listFlags) client.InNamespace {
	if flags.allNamespaces {
		return metav1.NamespaceAll
	}
	return client.InNamespace(a.namespace)
}

func (a *app) printListing(flags listFlags, l *listing) error {
	columns := l.columns
	switch flags.output {
	case formatJSON, formatYAML, formatName:
		return a.printObjects(flags.output, !l.single, l.objects)
	case formatWide:
		columns = slices.Concat(l.columns, l.wideColumns)
	}
	if len(l.rows) == 0 {
		where := "namespace " + a.namespace
		if flags.allNamespaces {
			where = "any namespace"
		}
		fmt.Fprintf(a.stderr, "No %s in %s.\n", l.plural, where)
		return nil
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 3, ' ', 0)
	printLine := func(namespace string, cells []string) {
		if flags.allNamespaces {
			fmt.Fprint(table, namespace, "\t")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if !flags.noHeaders {
		printLine("NAMESPACE", columns)
	}
	for _, row := range l.rows {
		cells := make([]string, len(columns))
		for i := range cells {
			cells[i] = cell(row.cells[i])
		}
		printLine(row.namespace, cells)
	}
	return table.Flush()
}

// cell keeps a value on one line, and never leaves a gap that would shift
// columns for awk.
func cell(value any) string {
	words := strings.Fields(fmt.Sprint(value))
	if len(words) == 0 {
		return "-"
	}
	return strings.Join(words, " ")
}

func age(created metav1.Time) string {
	if created.IsZero() {
		return ""
	}
	return duration.HumanDuration(time.Since(created.Time))
}

// readiness gives the READY, REASON and MESSAGE cells of a table.
func readiness(conditions []metav1.Condition, observed, generation int64) (ready metav1.ConditionStatus, reason, message string) {
	condition := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	if condition == nil || observed < generation {
		return metav1.ConditionUnknown, "", ""
	}
	return condition.Status, condition.Reason, condition.Message
}
