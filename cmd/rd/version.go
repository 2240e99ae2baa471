package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"example.com/rd/lima"
)

type versions struct {
	Version string `json:"version"`
	// Commit is empty if the build did not record it.
	Commit string `json:"commit"`
	Lima   string `json:"lima"`
	Go     string `json:"go"`
}

func currentVersions() versions {
	v := versions{Version: "unknown", Lima: lima.Version(), Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Version = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	return v
}

func newVersion() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the versions of rd and of the Lima in it", Args: takes(0, 0)}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		v := currentVersions()
		return report(cmd, output, v, func() string { return fmt.Sprintf("rd %s, Lima %s, %s\n", v.Version, v.Lima, v.Go) })
	}
	return cmd
}
