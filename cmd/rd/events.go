package main

import (
	"encoding/json"
	"fmt"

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
		out := cmd.OutOrStdout()
		style := ui.StyleFor(out)
		return eachLine(cmd.Context(), in.paths.Log(paths.EventsLog), *follow, func(line []byte) error {
			var event journal.Event
			if json.Unmarshal(line, &event) != nil {
				return nil //nolint:nilerr // a power cut or a full disk can leave half a line
			}
			if wantsJSON(cmd) {
				return json.NewEncoder(out).Encode(event)
			}
			_, err := fmt.Fprintln(out, ui.Event(event, style))
			return err
		})
	}))
}
