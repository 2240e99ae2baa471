package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rd/actors/logfile"
	"example.com/rd/cmd/rd/internal/ui"
	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
)

var ownLogs = []string{string(paths.DaemonLog), string(paths.HostagentLog), string(paths.QEMULog), string(paths.SerialLog)}

// logNames lists rd's own logs, and then the processes that are configured or have left a log.
func (in *instance) logNames() []string {
	ids := in.paths.LoggedProcesses()
	file, _ := config.Load(in.paths.Config) // an invalid file adds none
	for _, p := range file.Settings.Processes {
		ids = append(ids, p.ID())
	}
	slices.Sort(ids)
	return slices.Concat(ownLogs, slices.Compact(ids))
}

// findLog also accepts a process's actor path, which selects a process that has the name of one of rd's logs.
func (in *instance) findLog(name string) (paths.LogName, error) {
	if slices.Contains(ownLogs, name) {
		return paths.LogName(name), nil
	}
	names := in.logNames()
	if id := strings.ToLower(strings.TrimPrefix(name, messages.Processes+"/")); slices.Contains(names[len(ownLogs):], id) {
		return paths.ProcessLog(id), nil
	}
	return "", fmt.Errorf("there is no log %q; there are %s", name, strings.Join(names, ", "))
}

func newLogs() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "logs [NAME]",
		Short:             "Print a log: daemon (the default), hostagent, qemu, serial, or one of your processes",
		Args:              argCount(0, 1),
		ValidArgsFunction: completeFirstArg(func(_ context.Context, in *instance) []string { return in.logNames() }),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing")
	return withOutput(cmd, onInstance(func(cmd *cobra.Command, in *instance, args []string) error {
		name, err := in.findLog(append(args, ownLogs[0])[0])
		if err != nil {
			return badUsage(cmd, err)
		}
		path := in.paths.Log(name)
		if !wantsJSON(cmd) {
			return logfile.Copy(cmd.Context(), cmd.OutOrStdout(), path, *follow)
		}
		log := openLog(cmd.Context(), path, *follow)
		defer log.Close()
		return ui.JSONLines(cmd.OutOrStdout(), log)
	}))
}

// openLog returns all that is kept of a log, oldest first.
func openLog(ctx context.Context, path string, follow bool) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(logfile.Copy(ctx, writer, path, follow)) }()
	return reader
}
