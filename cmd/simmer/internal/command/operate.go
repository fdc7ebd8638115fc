package command

import "github.com/spf13/cobra"

func (a *app) operateCommands() []*cobra.Command {
	return []*cobra.Command{a.installCommand(), a.uninstallCommand(), a.checkCommand(), a.versionCommand()}
}
