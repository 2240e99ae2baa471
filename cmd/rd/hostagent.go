package main

import (
	"github.com/spf13/cobra"

	"example.com/rd/actors/logfile"
	"example.com/rd/lima"
)

func newHostagent() *cobra.Command {
	return &cobra.Command{
		Use:    "hostagent",
		Short:  "Run as Lima's hostagent; only the daemon runs this",
		Hidden: true,
		Args:   argCount(0, 0),
		RunE: onInstance(func(cmd *cobra.Command, in *instance, _ []string) error {
			log := logfile.NewLogger(cmd.ErrOrStderr())
			lima.LogTo(log)
			return lima.Open(in.paths).RunHostagent(cmd.Context(), log)
		}),
	}
}
