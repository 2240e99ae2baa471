package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/ui"
	"example.com/rd/config/paths"
	"example.com/rd/messages/control"
)

// summary is one instance in `rd list`.
type summary struct {
	Name         string         `json:"name"`
	State        control.Reason `json:"state"`
	Message      string         `json:"message"`
	DockerSocket string         `json:"dockerSocket"`
}

func newList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Show every instance that has a VM or settings", Args: argCount(0, 0)}
	return withOutput(cmd, func(cmd *cobra.Command, _ []string) error {
		all, err := paths.Instances(os.Getenv)
		if err != nil {
			return err
		}
		summaries := []summary{}
		var table ui.Table
		table.Row("NAME", "STATE", "DOCKER SOCKET", "MESSAGE")
		for _, dirs := range all {
			s := summarize(cmd.Context(), dirs)
			summaries = append(summaries, s)
			firstLine, _, _ := strings.Cut(s.Message, "\n")
			table.Row(s.Name, string(s.State), s.DockerSocket, firstLine)
		}
		return report(cmd, summaries, table.String)
	})
}

// summarize gives the reason of the first condition that keeps Docker from answering.
func summarize(ctx context.Context, dirs paths.Paths) summary {
	s := summary{Name: dirs.Instance, State: control.Reason(control.Unknown), DockerSocket: dirs.DockerSocket()}
	var status control.Status
	in, err := open(dirs)
	if err == nil {
		status, err = in.status(ctx)
	}
	if err != nil {
		s.Message = err.Error()
		return s
	}
	if settled := status.Condition(control.Settled); settled.Reason == control.ReasonFailed {
		s.State, s.Message = settled.Reason, settled.Message
		return s
	}
	for _, t := range []control.ConditionType{control.Created, control.Running, control.ContainerEngineReady} {
		c := status.Condition(t)
		if s.State, s.Message = cmp.Or(c.Reason, s.State), c.Message; c.Status != control.True {
			break
		}
	}
	return s
}
