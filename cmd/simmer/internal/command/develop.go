package command

import "github.com/spf13/cobra"

func (a *app) developCommands() []*cobra.Command {
	return []*cobra.Command{a.initCommand(), a.runCommand(), a.devCommand(), execLoaderCommand()}
}
