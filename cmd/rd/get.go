package main

import (
	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/ui"
	"example.com/rd/config"
)

func newGet() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "get [KEY]",
		Short:             "Print the effective value of one setting, of a table, or of all settings",
		Example:           "  rd get vm.cpus\n  rd get vm -o json",
		Args:              argCount(0, 1),
		ValidArgsFunction: completeKey,
	}
	return withOutput(cmd, onInstance(func(cmd *cobra.Command, in *instance, args []string) error {
		settings, err := in.offline.Settings()
		if err != nil {
			return err
		}
		listing, warning, err := settings.Effective()
		if err != nil {
			return err
		}
		var path config.Path
		if len(args) > 0 {
			path = config.ParsePath(args[0])
		}
		listing, isTable, err := listing.Under(path)
		if err != nil {
			return err
		}
		if warning != "" {
			ui.NewProgress(cmd.ErrOrStderr()).Warn(warning)
		}
		return report(cmd, listing.JSON(len(path)), func() string {
			if isTable {
				return listing.String()
			}
			return listing[0].Value.Plain + "\n"
		})
	}))
}
