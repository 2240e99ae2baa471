package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"example.com/rd/lima"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

type versions struct {
	Version string `json:"version"`
	// Commit is empty if the build did not record it.
	Commit string `json:"commit"`
	Lima   string `json:"lima"`
	Go     string `json:"go"`
}

func currentVersions() versions {
	v := versions{Version: messages.Version(), Lima: lima.Version(), Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	return v
}

func (v versions) line() string {
	return fmt.Sprintf("rd %s, Lima %s, %s, commit %s\n", v.Version, v.Lima, v.Go, cmp.Or(v.Commit, "unknown"))
}

func newVersion() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the versions of rd and of the Lima in it, and rd's commit", Args: argCount(0, 0)}
	return withOutput(cmd, func(cmd *cobra.Command, _ []string) error {
		v := currentVersions()
		return report(cmd, v, v.line)
	})
}

// addVersionFlag does without cobra's own flag, whose text would be built for every command.
func addVersionFlag(root *cobra.Command) {
	asked, otherwise := root.Flags().Bool("version", false, "print the same as the version command"), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !*asked {
			return otherwise(cmd, args)
		}
		_, err := fmt.Fprint(cmd.OutOrStdout(), currentVersions().line())
		return err
	}
}

// otherVersion describes a daemon that is not of this program's version, and is empty otherwise.
func otherVersion(status control.Status) string {
	if status.DaemonVersion == messages.Version() || daemonStopped(status) {
		return ""
	}
	return fmt.Sprintf("this rd is %s, but its daemon is %s", messages.Version(), cmp.Or(status.DaemonVersion, "older"))
}

func versionWarnings(status control.Status) []string {
	if difference := otherVersion(status); difference != "" {
		return []string{difference + "; `rd daemon restart` replaces the daemon, and containers keep running"}
	}
	return nil
}
