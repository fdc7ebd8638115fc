package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"simmer.dev/simmer/cmd/simmer/internal/clierr"
)

// AnnotationOtherVerbs holds what a group of commands says of a verb that it lacks.
const AnnotationOtherVerbs = "other-verbs"

// unknownCommand is the error for args, the first of which is no command of parent.
func unknownCommand(parent *cobra.Command, args []string) error {
	suggestions := commandsBelow(parent, args)
	if len(suggestions) == 0 {
		suggestions = commandsLike(parent, args[0])
	}
	err := clierr.Usagef("unknown command %q for %q%s", args[0], parent.CommandPath(), clierr.DidYouMean(suggestions))
	if hint := parent.Annotations[AnnotationOtherVerbs]; hint != "" && len(suggestions) == 0 {
		return clierr.WithHint(err, "%s", hint)
	}
	return err
}

func spellings(cmd *cobra.Command) []string {
	return slices.Concat([]string{cmd.Name()}, cmd.Aliases, cmd.SuggestFor)
}

func commandsLike(parent *cobra.Command, typed string) (names []string) {
	var words []string
	for _, cmd := range parent.Commands() {
		words = append(words, spellings(cmd)...)
	}
	words = clierr.Nearest(typed, words)
	for _, cmd := range parent.Commands() {
		if !cmd.Hidden && slices.ContainsFunc(spellings(cmd), func(word string) bool { return slices.Contains(words, word) }) {
			names = append(names, cmd.Name())
		}
	}
	return names
}

// commandsBelow finds the commands meant by a verb that lacks its noun or, as in
// kubectl's "get functions", comes before it.
func commandsBelow(parent *cobra.Command, args []string) (lines []string) {
	for _, noun := range parent.Commands() {
		for _, verb := range noun.Commands() {
			if !slices.Contains(spellings(verb), args[0]) {
				continue
			}
			line := "'" + verb.CommandPath() + "'"
			if len(args) > 1 && slices.Contains(spellings(noun), args[1]) {
				return []string{line}
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// flagError words a command line whose flags cannot be parsed.
func flagError(cmd *cobra.Command, err error) error {
	if err := mistypedCommand(cmd); err != nil {
		return err // The flags of a mistyped command are not the mistake.
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return clierr.ExitUsage.Wrap(err)
	}
	typed := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		typed, _, _ = strings.Cut(letters, "=") // A long flag with one dash, perhaps.
	}
	var names, suggestions []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	for _, name := range clierr.Nearest(typed, names) {
		suggestions = append(suggestions, "--"+name)
	}
	if command, _, _ := cmd.Find([]string{typed}); command != cmd {
		suggestions = []string{"'" + command.CommandPath() + "'"}
	}
	if len(typed) == 1 {
		suggestions = nil
	}
	return clierr.Usagef("%w%s", err, clierr.DidYouMean(suggestions))
}

// mistypedCommand returns an error if the parsed command line has a word where cmd needs one of its commands.
func mistypedCommand(cmd *cobra.Command) error {
	if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
		return unknownCommand(cmd, cmd.Flags().Args())
	}
	return nil
}
