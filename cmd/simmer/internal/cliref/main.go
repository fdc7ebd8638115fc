// Command cliref prints the CLI's reference page. make generate runs it.
package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"simmer.dev/simmer/cmd/simmer/internal/command"
	"simmer.dev/simmer/internal/testutil/markdown"
)

func main() {
	os.Clearenv() // A flag's default may come from a variable.
	writePage(os.Stdout, command.Tree())
}

func writePage(w io.Writer, root *cobra.Command) {
	fmt.Fprintf(w, "%s\n\n# CLI reference\n\n", markdown.Generated("the commands in cmd/simmer"))
	fmt.Fprint(w, "This page lists every command and flag. [CLI behavior](cli-behavior.md) says what they have in common, and lists the exit codes.\n\n")
	fmt.Fprint(w, "| Command | What it does |\n|---|---|\n")
	commands := descendants(root)
	for _, cmd := range commands {
		fmt.Fprintf(w, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), markdown.Anchor(cmd.CommandPath()), markdown.Cell(cmd.Short))
	}
	for _, cmd := range commands {
		writeCommand(w, cmd)
	}
	fmt.Fprint(w, "\n## Flags of every command\n")
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = false })
	writeFlags(w, root.PersistentFlags())
}

// descendants returns the commands below parent that its help lists, each before its own.
func descendants(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			commands = slices.Concat(commands, []*cobra.Command{cmd}, descendants(cmd))
		}
	}
	return commands
}

func writeCommand(w io.Writer, cmd *cobra.Command) {
	fmt.Fprintf(w, "\n## %s\n\n", cmd.CommandPath())
	// Help is laid out for a terminal, and is not Markdown.
	fmt.Fprintf(w, "```text\n%s\n\n%s\n```\n", cmd.UseLine(), strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)))
	if len(cmd.Aliases) > 0 {
		fmt.Fprintf(w, "\nAliases: `%s`\n", strings.Join(cmd.Aliases, "`, `"))
	}
	if cmd.HasExample() {
		fmt.Fprintf(w, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
	writeFlags(w, cmd.LocalFlags())
}

func writeFlags(w io.Writer, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	fmt.Fprint(w, "\n| Flag | Default | Meaning |\n|---|---|---|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		syntax := "--" + flag.Name
		if flag.Shorthand != "" {
			syntax = "-" + flag.Shorthand + ", " + syntax
		}
		if value != "" && flag.NoOptDefVal != "" {
			syntax += "[=" + value + "]"
		} else if value != "" {
			syntax += " " + value
		}
		preset := ""
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			preset = markdown.Code(flag.DefValue)
		}
		fmt.Fprintf(w, "| %s | %s | %s |\n", markdown.Code(syntax), preset, markdown.Cell(usage))
	})
}
