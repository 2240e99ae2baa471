package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/rd/config/paths"
	"example.com/rd/lima"
)

func newImage() *cobra.Command {
	build := &cobra.Command{
		Use:   "build",
		Short: "Build the guest image that vm.image asks for, unless the cache has it, and print its folder",
		Args:  argCount(0, 0),
	}
	refresh := build.Flags().Bool("refresh", false, "rebuild it with Debian's updates, and delete the images that no instance uses")
	return group("image", "Manage the guest image", withWaiting(build, func(ctx context.Context, c *change, _ []string) error {
		if !c.wait {
			return badUsage(c.cmd, errors.New("the build runs in this process; `rd start --wait=false` builds in the background"))
		}
		ctx, stop := untilSignalled(ctx)
		defer stop()
		dir, err := c.buildImage(ctx, *refresh)
		if err != nil {
			return err
		}
		if *refresh {
			c.progress.Done("the guest image is ready; an instance takes it at its next start, or with `rd restart`")
		} else {
			c.progress.Done("the guest image is ready")
		}
		_, err = fmt.Fprintln(c.cmd.OutOrStdout(), dir)
		return err
	}))
}

func (c *change) buildImage(ctx context.Context, refresh bool) (dir string, err error) {
	settings, err := c.offline.StartSettings()
	if err != nil {
		return "", err
	}
	if !refresh {
		return lima.Open(c.paths).BuildImage(ctx, settings, c.progress.Stage)
	}
	instances, err := paths.Instances(os.Getenv)
	if err != nil {
		return "", err
	}
	return lima.Open(c.paths).RefreshImage(ctx, settings, instances, c.progress.Stage)
}
