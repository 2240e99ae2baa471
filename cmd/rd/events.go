package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"example.com/rd/actors/journal"
	"example.com/rd/cmd/rd/internal/ui"
	"example.com/rd/config/paths"
)

func newEvents() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events",
		Short: "Show the history: each crash with its cause, and how long recovery took",
		Args:  argCount(0, 0),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing")
	return withOutput(cmd, onInstance(func(cmd *cobra.Command, in *instance, _ []string) error {
		log := openLog(cmd.Context(), in.paths.Log(paths.EventsLog), *follow)
		defer log.Close()
		out, lines := cmd.OutOrStdout(), bufio.NewScanner(log)
		lines.Buffer(nil, math.MaxInt) // The journal is rotated at 1 MiB.
		for style := ui.StyleFor(out); lines.Scan(); {
			var event journal.Event
			var err error
			switch {
			case json.Unmarshal(lines.Bytes(), &event) != nil: // A power cut or a full disk can leave half a line.
			case wantsJSON(cmd):
				err = json.NewEncoder(out).Encode(event)
			default:
				_, err = fmt.Fprintln(out, ui.Event(event, style))
			}
			if err != nil {
				return err
			}
		}
		return lines.Err()
	}))
}
