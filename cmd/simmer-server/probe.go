package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"simmer.dev/simmer/internal/network/netprobe"
)

func probeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    netprobe.Command + " [ADDRESS]",
		Short:  "Listen, or dial the pod that listens, in the trial of NetworkPolicies that simmer check makes",
		Hidden: true,
		Args:   cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return netprobe.Listen(command.Context())
			}
			err := netprobe.Dial(command.Context(), args[0])
			if errors.Is(err, netprobe.ErrNotEnforced) {
				os.Exit(netprobe.ExitNotEnforced)
			}
			return err
		},
	}
}
