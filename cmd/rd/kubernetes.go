package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/shell"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

func newKubernetes() *cobra.Command {
	reset := &cobra.Command{
		Use:   "reset",
		Short: "Delete the cluster's workloads, volumes and keys; Docker's data stays",
		Args:  argCount(0, 0),
	}
	confirm := yesFlag(reset, "every workload and volume of the cluster")
	return group("kubernetes", "Manage the cluster; `rd set kubernetes.enabled=true` starts it",
		withWaiting(reset, func(ctx context.Context, c *change, _ []string) error {
			if err := confirm(fmt.Sprintf("Delete the cluster of the instance %q, with all its workloads and volumes?", c.paths.Instance)); err != nil {
				return err
			}
			return c.resetCluster(ctx)
		}))
}

func (c *change) resetCluster(ctx context.Context) error {
	exists, err := c.offline.ResetCluster()
	if err != nil {
		return err
	}
	switch status, err := c.status(ctx); {
	case err != nil:
		return err
	case !exists:
		c.progress.Done("there is no cluster")
	case status.Desired != control.DesiredRunning || daemonStopped(status):
		c.progress.Done("the cluster is deleted at the next start")
	default:
		return c.recheck(ctx, "the cluster is reset")
	}
	return nil
}

func newKubectl() *cobra.Command {
	return &cobra.Command{
		Use:                "kubectl ARGS...",
		Short:              "Run the cluster's own kubectl in the guest",
		Long:               "Run the cluster's own kubectl in the guest, in the current folder. Every argument goes to it, so --instance comes before the word kubectl.",
		Example:            "  rd kubectl get pods --all-namespaces",
		DisableFlagParsing: true,
		RunE: onInstance(func(cmd *cobra.Command, in *instance, args []string) error {
			status, err := in.status(cmd.Context())
			needs := control.KubernetesReady
			switch cluster := status.Condition(needs); {
			case isHelp(args) && cluster.Status != control.True:
				return cmd.Help()
			case err != nil:
				return err
			case cluster.Reason == messages.ReasonDisabled:
				return errors.New("the cluster is disabled; run `rd set kubernetes.enabled=true`")
			case cluster.Reason == messages.ReasonNotAnswering, cluster.Reason == control.ReasonFailed:
				needs = control.Running // the user needs kubectl to find the cause
			}
			guest, err := in.connect(cmd, needs)
			if err != nil {
				return err
			}
			defer guest.Close()
			return guest.run(shell.Command{Args: append([]string{"kubectl"}, args...), NoInput: !kubectlMayReadInput(args)})
		}),
	}
}

// kubectlMayReadInput is false for the commands that shell loops usually run, which must not consume the loop's input.
func kubectlMayReadInput(args []string) bool {
	if len(args) == 0 || !slices.Contains([]string{"get", "describe", "logs", "delete", "wait", "rollout", "scale"}, args[0]) {
		return true
	}
	return slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasSuffix(arg, "-") || strings.HasSuffix(arg, "/dev/stdin") || arg == "-i" || arg == "--interactive"
	})
}
