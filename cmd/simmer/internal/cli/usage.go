package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"simmer.dev/simmer/api/v1alpha1"
	"simmer.dev/simmer/cmd/simmer/internal/clierr"
)

// Group makes cmd the parent of commands. Left to itself, cobra answers a
// mistyped subcommand with the help page and exit code 0.
func Group(cmd *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(commands...)
	cmd.Args = func(cmd *cobra.Command, _ []string) error { return mistypedCommand(cmd) }
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

// NoArgs is cobra's, with the exit code of a wrong command line.
func NoArgs(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return clierr.Usagef("unexpected argument %q", args[0])
	}
	return nil
}

// WithName makes cmd act on one object, named by an argument or by --name.
func WithName(cmd *cobra.Command, run func(cmd *cobra.Command, name string) error) *cobra.Command {
	arguments := addNameFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch names, err := parseNames(cmd, arguments(args)); {
		case err != nil:
			return err
		case len(names) == 0:
			return clierr.Usagef("a name is required")
		case len(names) > 1:
			return clierr.Usagef("expected one name, as an argument or with --name, but got %q", names)
		default:
			return run(cmd, names[0])
		}
	}
	return cmd
}

// addNameFlag adds --name, and returns a function that adds its value to the arguments.
func addNameFlag(cmd *cobra.Command) func(args []string) []string {
	name := cmd.Flags().String("name", "", "Another way to give NAME")
	return func(args []string) []string {
		if *name == "" {
			return args
		}
		return append(args, *name)
	}
}

// parseNames checks the names that cmd was given. Each may follow its kind, as -o name prints it.
func parseNames(cmd *cobra.Command, args []string) ([]string, error) {
	noun := cmd.Parent()
	if noun == cmd.Root() {
		noun, _, _ = noun.Find([]string{"function"}) // as for logs
	}
	kinds := append(spellings(noun), noun.Name()+"."+v1alpha1.GroupVersion.Group)
	names := slices.Clone(args)
	for i, arg := range args {
		if kind, name, ok := strings.Cut(arg, "/"); ok && slices.Contains(kinds, kind) {
			names[i] = name
		} else if ok {
			return nil, clierr.Usagef("%q is not a valid name: give NAME or %s/NAME", arg, noun.Name())
		}
		if len(validation.IsDNS1123Subdomain(names[i])) > 0 {
			return nil, clierr.Usagef(`%q is not a valid name: use lower-case letters, digits and "-", with no "-" at either end`, names[i])
		}
	}
	return names, nil
}

// CheckLabelValue refuses a name that cannot become the value of a label.
func CheckLabelValue(what, name string) error {
	if problems := validation.IsValidLabelValue(name); len(problems) > 0 {
		return clierr.Usagef("%s %q becomes a label value: %s", what, name, problems[0])
	}
	return nil
}

// Required refuses a command line that leaves any of the named flags empty.
func Required(flags *pflag.FlagSet, names ...string) error {
	var missing []string
	for _, name := range names {
		if flags.Lookup(name).Value.String() == "" {
			missing = append(missing, "--"+name)
		}
	}
	if len(missing) > 0 {
		return clierr.Usagef("missing %s", strings.Join(missing, " and "))
	}
	return nil
}

// AnyChanged reports whether the command line set one of flags.
func AnyChanged(flags *pflag.FlagSet) bool {
	changed := false
	flags.VisitAll(func(flag *pflag.Flag) { changed = changed || flag.Changed })
	return changed
}
