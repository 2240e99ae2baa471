package main

import (
	"github.com/spf13/cobra"

	"example.com/rd/messages/control"
)

func newDocker() *cobra.Command {
	return &cobra.Command{
		Use:                "docker ARGS...",
		Short:              "Run the guest's docker client",
		Long:               "Run the guest's docker client. Every argument goes to it, so --instance comes before the word docker.",
		Example:            "  rd docker ps",
		DisableFlagParsing: true,
		RunE: onInstance(func(cmd *cobra.Command, in *instance, args []string) error {
			if len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
				// Help starts nothing, and waits for nothing.
				if status, err := in.status(cmd.Context()); err != nil || status.Condition(control.ContainerEngineReady).Status != control.True {
					return cmd.Help()
				}
			}
			return runInGuest(cmd, in, control.ContainerEngineReady, append([]string{"docker"}, args...))
		}),
	}
}
