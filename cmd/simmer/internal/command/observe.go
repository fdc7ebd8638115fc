package command

import "github.com/spf13/cobra"

func (a *app) observeCommands() []*cobra.Command {
	return []*cobra.Command{a.logsCommand(), a.topCommand()}
}
