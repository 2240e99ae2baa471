package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/rd/lima"
)

func newImage() *cobra.Command {
	return group("image", "Manage the guest image", changing(&cobra.Command{
		Use:   "build",
		Short: "Build the guest image unless the cache has it, and print its folder",
		Args:  takes(0, 0),
	}, func(ctx context.Context, c *change, _ []string) error {
		if !c.wait {
			return misuse(c.cmd, errors.New("the build runs in this process; `rd start --wait=false` builds in the background"))
		}
		ctx, stop := untilSignalled(ctx)
		defer stop()
		dir, err := lima.Open(c.paths).BuildImage(ctx, c.progress.Stage)
		if err != nil {
			return err
		}
		c.progress.Done("the guest image is ready")
		_, err = fmt.Fprintln(c.cmd.OutOrStdout(), dir)
		return err
	}))
}
