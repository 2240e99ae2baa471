package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/shell"
	"example.com/rd/messages/control"
)

// These never read their input. Sending it anyway would take it from whoever else reads it, as in a `while read` loop.
var deafCommands = strings.Fields("diff history images info inspect kill logs pause port ps pull push rename restart rm rmi stop tag top unpause version wait")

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
			command := shell.Command{Args: append([]string{"docker"}, args...), NoInput: len(args) > 0 && slices.Contains(deafCommands, args[0])}
			return runInGuest(cmd, in, control.ContainerEngineReady, command)
		}),
	}
}
