package main

import (
	"errors"

	"github.com/spf13/cobra"

	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

func newConfig() *cobra.Command {
	return group("config", "Edit, check or describe rd.toml", newConfigEdit(), newConfigCheck(), newConfigSchema())
}

type checkOutput struct {
	File  string                 `json:"file"`
	Valid bool                   `json:"valid"`
	Error *control.SettingsError `json:"error,omitempty"`
}

func newConfigCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check rd.toml against the instance, or another file by itself; exit 3 if it is invalid",
		Args:  argCount(0, 1),
	}
	return withOutput(cmd, onInstance(func(cmd *cobra.Command, in *instance, args []string) error {
		path, check := in.paths.Config, in.checkSettings
		if len(args) > 0 {
			path, check = args[0], func() error { return checkFile(args[0]) }
		}
		err := check()
		problem, invalid := errors.AsType[*config.Error](err)
		if err != nil && (!invalid || !wantsJSON(cmd)) {
			return err
		}
		result := checkOutput{File: path, Valid: !invalid}
		if invalid {
			result.Error = messages.ToSettingsError(problem)
		}
		return errors.Join(report(cmd, result, func() string { return path + " is valid\n" }), err)
	}))
}

func checkFile(path string) error {
	source, err := config.ReadStream(path)
	if err != nil {
		return err
	}
	if source.Missing {
		return &config.Error{File: path, Cause: "there is no such file"}
	}
	_, err = source.Parse()
	return err
}

func (in *instance) checkSettings() error {
	settings, err := in.offline.Settings()
	if err != nil {
		return err
	}
	source, err := config.ReadSource(in.paths.Config)
	if err != nil {
		return err
	}
	return settings.Check(source)
}

func newConfigSchema() *cobra.Command {
	cmd := &cobra.Command{Use: "schema", Short: "Print the JSON Schema of rd.toml, for editors", Args: argCount(0, 0)}
	return withOutput(cmd, func(cmd *cobra.Command, _ []string) error {
		schema, err := config.JSONSchema()
		if err != nil {
			return err
		}
		return report(cmd, schema, nil)
	})
}
