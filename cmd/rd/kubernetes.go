package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/shell"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

func newKubernetes() *cobra.Command {
	reset := &cobra.Command{
		Use:   "reset",
		Short: "Delete the cluster's workloads, volumes and keys; Docker's stay",
		Args:  takes(0, 0),
	}
	confirm := confirmation(reset, "every workload and volume of the cluster")
	return group("kubernetes", "Look after the cluster; `rd set kubernetes.enabled=true` starts it",
		changing(reset, func(ctx context.Context, c *change, _ []string) error {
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
	case status.Desired != control.DesiredRunning || status.Condition(control.Running).Reason == messages.ReasonDaemonStopped:
		c.progress.Done("the cluster is deleted at the next start")
	default:
		return c.confirm(ctx, "the cluster is reset")
	}
	return nil
}

// vetKubernetes refuses a version that cannot be had, before anything is saved.
func (c *change) vetKubernetes(ctx context.Context, a config.Assignments) error {
	if !a.EditsFile() {
		return nil
	}
	before, err := config.ReadSource(c.paths.Config)
	if err != nil {
		return err
	}
	after, _, err := c.plan(before, a)
	if err != nil {
		return err
	}
	was, _ := before.Parse() // an invalid file enables nothing
	next, err := after.Parse()
	if wanted := next.Settings.Kubernetes; err == nil && wanted.Enabled && wanted != was.Settings.Kubernetes {
		return c.offline.CheckRelease(ctx, next.Settings)
	}
	return err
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
				needs = control.Running // kubectl is how to find out why
			}
			guest, err := in.enter(cmd, needs)
			if err != nil {
				return err
			}
			defer guest.Close()
			return guest.run(shell.Command{Args: append([]string{"kubectl"}, args...), NoInput: !mayRead(args)})
		}),
	}
}

// mayRead is false of the commands that loops usually run, which must leave the loop its input.
func mayRead(args []string) bool {
	if len(args) == 0 || !slices.Contains([]string{"get", "describe", "logs", "delete", "wait", "rollout", "scale"}, args[0]) {
		return true
	}
	return slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasSuffix(arg, "-") || strings.HasSuffix(arg, "/dev/stdin") || arg == "-i" || arg == "--interactive"
	})
}
