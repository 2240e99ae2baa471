package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rd/actors/logfile"
	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
)

var ownLogs = []string{string(paths.DaemonLog), string(paths.HostagentLog), string(paths.QEMULog), string(paths.SerialLog)}

// logNames ends with the processes that are set, and those that have left a log.
func (in *instance) logNames() []string {
	ids := in.paths.LoggedProcesses()
	file, _ := config.Load(in.paths.Config) // an invalid file adds none
	for _, p := range file.Settings.Processes {
		ids = append(ids, p.ID())
	}
	slices.Sort(ids)
	return slices.Concat(ownLogs, slices.Compact(ids))
}

// findLog also takes a process by its actor's path, which reaches one that is named like a log of ours.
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
		Use:   "logs [NAME]",
		Short: "Print a log: daemon (the default), hostagent, qemu, serial, or one of your processes",
		Args:  takes(0, 1),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			in, err := locate(cmd)
			if err != nil || len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return in.logNames(), cobra.ShellCompDirectiveNoFileComp
		},
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing")
	output := outputFlag(cmd)
	cmd.RunE = onInstance(func(cmd *cobra.Command, in *instance, args []string) error {
		name, err := in.findLog(append(args, ownLogs[0])[0])
		if err != nil {
			return misuse(cmd, err)
		}
		path := in.paths.Log(name)
		if *output == formatText {
			return logfile.Copy(cmd.Context(), cmd.OutOrStdout(), path, *follow)
		}
		return eachLine(cmd.Context(), path, *follow, func(line []byte) error {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]string{"line": strings.TrimRight(string(line), "\r\n")})
		})
	})
	return cmd
}

func eachLine(ctx context.Context, path string, follow bool, handle func([]byte) error) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(logfile.Copy(ctx, writer, path, follow)) }()
	for lines := bufio.NewReader(reader); ; {
		line, err := lines.ReadBytes('\n')
		if len(line) > 0 {
			err = cmp.Or(handle(line), err)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
