package command

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// Tree returns every command, for the manual to describe. What they print is discarded.
func Tree() *cobra.Command {
	root := newApp(genericiooptions.NewTestIOStreamsDiscard()).rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	return root
}
