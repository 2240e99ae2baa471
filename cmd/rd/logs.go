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
)

func newLogs() *cobra.Command {
	names := []string{string(config.DaemonLog), string(config.HostagentLog), string(config.QEMULog), string(config.SerialLog)}
	cmd := &cobra.Command{
		Use:       "logs [NAME]",
		Short:     "Print a log: daemon (the default), hostagent, qemu or serial",
		Args:      takes(0, 1),
		ValidArgs: names,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing")
	output := outputFlag(cmd)
	cmd.RunE = onInstance(func(cmd *cobra.Command, in *instance, args []string) error {
		name := append(args, names[0])[0]
		if !slices.Contains(names, name) {
			return misuse(cmd, fmt.Errorf("there is no log %q; there are %s", name, strings.Join(names, ", ")))
		}
		path := in.paths.Log(config.LogName(name))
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
