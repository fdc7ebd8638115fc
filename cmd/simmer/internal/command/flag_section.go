package command

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A section is the flags that fill one optional part of a spec.
type section struct {
	// needed are the flags without which the others mean nothing.
	needed []string
	flags  []*pflag.Flag
}

// addSection calls define, and takes the flags that it adds to cmd for a section.
func addSection(cmd *cobra.Command, define func(*pflag.FlagSet), needed ...string) section {
	before := pflag.NewFlagSet("before", pflag.ContinueOnError)
	before.AddFlagSet(cmd.Flags())
	define(cmd.Flags())
	s := section{needed: needed}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if before.Lookup(flag.Name) == nil {
			s.flags = append(s.flags, flag)
		}
	})
	return s
}

// check refuses a command line that has only part of the section.
func (s section) check() error {
	var first string
	var missing []string
	for _, flag := range s.flags {
		if flag.Changed && first == "" {
			first = flag.Name
		}
		if slices.Contains(s.needed, flag.Name) && !flag.Changed {
			missing = append(missing, "--"+flag.Name)
		} else if slices.Contains(s.needed, flag.Name) && flag.Value.String() == "" {
			return usagef("--%s must not be empty", flag.Name)
		}
	}
	if first != "" && len(missing) > 0 {
		return usagef("--%s needs %s", first, strings.Join(missing, " and "))
	}
	return nil
}

// ifGiven returns part if the command line has any of a section's flags, and else nil.
func ifGiven[T any](s section, part *T) *T {
	if slices.ContainsFunc(s.flags, func(flag *pflag.Flag) bool { return flag.Changed }) {
		return part
	}
	return nil
}

// countTrue helps to refuse flags that exclude each other.
func countTrue(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(condition bool) bool { return !condition }))
}
