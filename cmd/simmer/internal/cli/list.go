package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
)

// A Lister adds the selected objects to a listing, even if some are missing and it returns an error.
type Lister func(ctx context.Context, a *App, selected *Selection, namespace string, table *Listing) error

// WithList makes cmd the list command of a kind. table holds its columns.
func (a *App) WithList(cmd *cobra.Command, kind string, table Listing, list Lister) *cobra.Command {
	var flags ListFlags
	flags.addTo(cmd)
	selected := a.addSelection(cmd, kind)
	cmd.Use, cmd.Aliases = "list [NAME...]", []string{"ls", "get"}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && flags.AllNamespaces {
			return clierr.Usagef("give either names or --all-namespaces")
		}
		if err := selected.parse(cmd, args); err != nil {
			return err
		}
		if err := a.Connect(); err != nil {
			return err
		}
		err := list(cmd.Context(), a, selected, a.Scope(flags.AllNamespaces), &table)
		if len(table.rows) == 0 && (err != nil || len(args) > 0) {
			return err
		}
		table.Plural, table.single = selected.String(), len(args) == 1 && len(table.Objects) == 1
		return cmp.Or(a.PrintListing(flags, &table), err)
	}
	return cmd
}

// RowsOf returns the lister of a kind that has a row for each object.
func RowsOf[T client.Object](cells func(T) []any) Lister {
	return func(ctx context.Context, a *App, selected *Selection, namespace string, table *Listing) error {
		objects, err := a.find(ctx, selected, namespace)
		for _, obj := range objects {
			table.Add(obj, cells(obj.(T))...)
		}
		return err
	}
}

// A Listing is the result of a list command, ready for any format.
type Listing struct {
	// Plural names what is listed.
	Plural string
	// The wide columns follow the others, in --output=wide alone.
	Columns, WideColumns []string
	// rows each begin with a namespace, which is printed only if all are listed.
	rows    [][]any
	Objects []client.Object
	// single is true if one object was asked for, which JSON and YAML then show without a List.
	single bool
}

// Add adds obj and its row.
func (l *Listing) Add(obj client.Object, cells ...any) {
	l.Objects = append(l.Objects, obj)
	l.AddRow(obj.GetNamespace(), cells...)
}

// AddRow adds a row that stands for no one object.
func (l *Listing) AddRow(namespace string, cells ...any) {
	l.rows = append(l.rows, append([]any{namespace}, cells...))
}

// ListFlags are the flags of every list command.
type ListFlags struct {
	Output                   Format
	AllNamespaces, NoHeaders bool
}

// AddOutputTo adds --output and --no-headers.
func (f *ListFlags) AddOutputTo(cmd *cobra.Command) {
	AddChoice(cmd, &f.Output, "output", "o", "Output format", FormatJSON, FormatYAML, FormatWide, formatName)
	cmd.Flags().BoolVar(&f.NoHeaders, "no-headers", false, "Leave out the names of the columns")
}

func (f *ListFlags) addTo(cmd *cobra.Command) {
	f.AddOutputTo(cmd)
	cmd.Flags().BoolVarP(&f.AllNamespaces, "all-namespaces", "A", false, "List every namespace")
}

// Scope returns the namespace to list.
func (a *App) Scope(allNamespaces bool) string {
	if allNamespaces {
		return metav1.NamespaceAll
	}
	return a.Namespace
}

// PrintListing prints l in the format that flags choose.
func (a *App) PrintListing(flags ListFlags, l *Listing) error {
	columns := l.Columns
	switch flags.Output {
	case FormatJSON, FormatYAML, formatName:
		return a.PrintObjects(flags.Output, !l.single, l.Objects)
	case FormatWide:
		columns = slices.Concat(l.Columns, l.WideColumns)
	}
	if len(l.rows) == 0 {
		where := "namespace " + a.Namespace
		if flags.AllNamespaces {
			where = "any namespace"
		}
		fmt.Fprintf(a.Stderr, "No %s in %s.\n", l.Plural, where)
		return nil
	}
	rows := l.rows
	if !flags.NoHeaders {
		heading := []any{"NAMESPACE"}
		for _, column := range columns {
			heading = append(heading, column)
		}
		rows = slices.Concat([][]any{heading}, rows)
	}
	first := 1
	if flags.AllNamespaces {
		first = 0
	}
	shown := make([][]any, len(rows))
	for i, row := range rows {
		shown[i] = row[first : 1+len(columns)]
	}
	_, err := fmt.Fprintln(a.Stdout, strings.Join(AlignColumns(shown), "\n"))
	return err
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

// Age is the time since created, as kubectl shows it.
func Age(created metav1.Time) string {
	if created.IsZero() {
		return ""
	}
	return duration.HumanDuration(time.Since(created.Time))
}

// AlignColumns lays rows out as the lines of a table.
func AlignColumns(rows [][]any) []string {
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

// ShortDuration spells a duration in a unit that suits a cold start.
func ShortDuration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1fms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2fs", d.Seconds())
}
