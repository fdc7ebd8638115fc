package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
)

// A Section is the flags that fill one optional part of a spec.
type Section struct {
	// needed are the flags without which the others mean nothing.
	needed []string
	flags  []*pflag.Flag
}

// AddSection calls define, and takes the flags that it adds to cmd for a section.
func AddSection(cmd *cobra.Command, define func(*pflag.FlagSet), needed ...string) Section {
	before := pflag.NewFlagSet("before", pflag.ContinueOnError)
	before.AddFlagSet(cmd.Flags())
	define(cmd.Flags())
	s := Section{needed: needed}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if before.Lookup(flag.Name) == nil {
			s.flags = append(s.flags, flag)
		}
	})
	return s
}

// Check refuses a command line that has only part of the section.
func (s Section) Check() error {
	var first string
	var missing []string
	for _, flag := range s.flags {
		if flag.Changed && first == "" {
			first = flag.Name
		}
		if slices.Contains(s.needed, flag.Name) && !flag.Changed {
			missing = append(missing, "--"+flag.Name)
		} else if slices.Contains(s.needed, flag.Name) && flag.Value.String() == "" {
			return clierr.Usagef("--%s must not be empty", flag.Name)
		}
	}
	if first != "" && len(missing) > 0 {
		return clierr.Usagef("--%s needs %s", first, strings.Join(missing, " and "))
	}
	return nil
}

// Given reports whether the command line has any of the section's flags.
func (s Section) Given() bool {
	return slices.ContainsFunc(s.flags, func(flag *pflag.Flag) bool { return flag.Changed })
}

// IfGiven returns part if the section is given, and else nil.
func IfGiven[T any](s Section, part *T) *T {
	if s.Given() {
		return part
	}
	return nil
}

// CountTrue helps to refuse flags that exclude each other.
func CountTrue(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(condition bool) bool { return !condition }))
}

// SetIfGiven sets field to value if the command line has the named flag.
func SetIfGiven[T any](flags *pflag.FlagSet, name string, field *T, value T) {
	if flags.Changed(name) {
		*field = value
	}
}
