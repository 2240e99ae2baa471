package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/rd/actors"
	"example.com/rd/actors/heart"
	"example.com/rd/messages/control"
	"example.com/rd/supervisor/process"
)

func newDaemon() *cobra.Command {
	return group("daemon", "Manage the daemon",
		withWaiting(&cobra.Command{
			Use: "start", Short: "Start the daemon, and the VM if it is meant to be running", Args: argCount(0, 0),
		}, startDaemon),
		withWaiting(&cobra.Command{
			Use: "stop", Short: "End every process of the instance", Args: argCount(0, 0),
		}, stopDaemon),
		withWaiting(&cobra.Command{
			Use: "restart", Short: "Replace the daemon, and keep the VM running", Args: argCount(0, 0),
		}, restartDaemon),
		newDaemonStatus(),
		&cobra.Command{
			Use: "run", Short: "Run the daemon in the foreground; `rd logs -f` shows its log", Args: argCount(0, 0),
			RunE: onInstance(func(cmd *cobra.Command, in *instance, _ []string) error {
				ctx, stop := untilSignalled(cmd.Context())
				defer stop()
				return errors.Join(heart.Run(ctx, in.paths, in.offline.CleanUp), in.offline.RemoveContexts(cmd.Context()))
			}),
		},
		&cobra.Command{
			Use: "serve", Short: "Run as the daemon; only the heart runs this", Hidden: true, Args: argCount(0, 0),
			RunE: onInstance(func(cmd *cobra.Command, in *instance, _ []string) error {
				ctx, stop := untilSignalled(cmd.Context())
				defer stop()
				err := actors.RunDaemon(ctx, in.paths)
				if errors.Is(err, heart.ErrRestart) {
					return exitStatus(heart.RestartExitCode)
				}
				return err
			}),
		},
	)
}

func startDaemon(ctx context.Context, c *change, _ []string) error {
	if _, err := callOrStart(ctx, c.instance, c.daemon.Status); err != nil {
		return err
	}
	c.progress.Done("the daemon is running")
	return nil
}

// rootProcess identifies the daemon or the heart. It returns zero for one that has ended.
func rootProcess(tree control.Node, name string) process.Identity {
	for _, p := range tree.Processes {
		if id, err := process.Identify(p.PID); p.Name == name && err == nil {
			return id
		}
	}
	return process.Identity{}
}

func stopDaemon(ctx context.Context, c *change, _ []string) error {
	if !c.exists() {
		c.progress.Done("the daemon is stopped")
		return nil
	}
	var old process.Identity
	_, err := callOrLock(ctx, c.instance, noResult(func(ctx context.Context) error {
		tree, err := c.daemon.Tree(ctx)
		if err != nil {
			return err
		}
		old = rootProcess(tree, "heart")
		c.progress.Stage("stopping the daemon")
		return c.daemon.StopDaemon(ctx)
	}), func(lock *heart.Lock) (bool, error) {
		defer lock.Release()
		return false, c.offline.CleanUp(ctx)
	})
	if err != nil || !c.wait {
		return err
	}
	if err := old.Wait(ctx); err != nil {
		return err
	}
	c.progress.Done("the daemon is stopped")
	return nil
}

func restartDaemon(ctx context.Context, c *change, _ []string) error {
	tree, err := callDaemon(ctx, c.instance, c.daemon.Tree)
	if errors.Is(err, errNoDaemon) {
		return startDaemon(ctx, c, nil)
	} else if err != nil {
		return err
	}
	old := rootProcess(tree, "daemon")
	if _, err := callDaemon(ctx, c.instance, noResult(c.daemon.RestartDaemon)); err != nil || !c.wait {
		return err
	}
	c.progress.Stage("restarting the daemon")
	if err := old.Wait(ctx); err != nil {
		return err
	}
	status, err := callDaemon(ctx, c.instance, c.daemon.Status)
	if err != nil {
		return err
	}
	if difference := otherVersion(status); difference != "" {
		c.progress.Suppress(versionWarnings(status)...)
		c.progress.Warn(difference + ", as it restarts from its own file, which is not this one; `rd daemon stop` and then `rd start` switch to this one")
	}
	return c.recheck(ctx, "the daemon has restarted")
}

type daemonStatus struct {
	Running bool `json:"running"`
	// PID and HeartPID are 0 when it is not running.
	PID      int `json:"pid"`
	HeartPID int `json:"heartPid"`
}

func newDaemonStatus() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Say whether the daemon is running; exit 1 if not", Args: argCount(0, 0)}
	return withOutput(cmd, onInstance(func(cmd *cobra.Command, in *instance, _ []string) error {
		tree, err := in.tree(cmd.Context())
		if err != nil {
			return err
		}
		status := daemonStatus{tree.State != control.ActorStopped, rootProcess(tree, "daemon").PID, rootProcess(tree, "heart").PID}
		err = report(cmd, status, func() string {
			if !status.Running {
				return "not running\n"
			}
			return fmt.Sprintf("running: daemon %d, heart %d\n", status.PID, status.HeartPID)
		})
		if err == nil && !status.Running {
			return exitStatus(exitFailed)
		}
		return err
	}))
}
