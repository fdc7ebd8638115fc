package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
)

// checkRepeats refuses a command line that gives different values to a flag that holds
// one, since all but the last would be dropped. The connection flags are left as
// kubectl has them, so that the -n or --context of a shell's alias can be overridden.
func checkRepeats(cmd *cobra.Command, args []string) error {
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(cmd.Flags())
	given := map[string]string{}
	var repeated error
	// ParseAll sets nothing, and what it cannot parse is cobra's to report.
	_ = flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		first, seen := given[flag.Name]
		given[flag.Name] = value
		if !seen || first == value || accumulates(flag) || cmd.Root().PersistentFlags().Lookup(flag.Name) != nil {
			return nil
		}
		repeated = clierr.Usagef("--%s takes one value, but was given %q and %q", flag.Name, first, value)
		if flag.Name == "code" {
			repeated = clierr.WithHint(repeated, "Put the files in one folder, and give that.")
		}
		return repeated
	})
	return repeated
}

// accumulates reports whether a flag is a list or a map, to which each use adds.
func accumulates(flag *pflag.Flag) bool {
	_, isList := flag.Value.(pflag.SliceValue)
	return isList || strings.HasPrefix(flag.Value.Type(), "stringTo")
}
