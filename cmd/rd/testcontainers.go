package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/rd/cmd/rd/internal/testcontainers"
	"example.com/rd/config/paths"
)

func newTestcontainers() *cobra.Command {
	return group("testcontainers", "Let Testcontainers find rd without a shell's variables, as in an IDE",
		withWaiting(&cobra.Command{
			Use: "enable", Short: "Point ~/.testcontainers.properties at this instance", Args: argCount(0, 0),
		}, func(ctx context.Context, c *change, _ []string) error {
			file := testcontainers.File{Paths: c.paths}
			if err := file.Enable(ctx); err != nil {
				return err
			}
			c.progress.Done("Testcontainers uses this instance, unless DOCKER_HOST is set")
			_, err := fmt.Fprintln(c.cmd.OutOrStdout(), file.Path())
			return err
		}),
		withWaiting(&cobra.Command{
			Use: "disable", Short: "Take this instance out of ~/.testcontainers.properties, and restore the lines that it replaced", Args: argCount(0, 0),
		}, func(ctx context.Context, c *change, _ []string) error {
			if err := (testcontainers.File{Paths: c.paths}).Disable(ctx); err != nil {
				return err
			}
			c.progress.Done("Testcontainers no longer uses this instance")
			return nil
		}),
	)
}

// describeTestcontainers gives advice and no error, as many users have no such tests.
func describeTestcontainers(dirs paths.Paths) string {
	if file := (testcontainers.File{Paths: dirs}); file.Enabled() {
		return file.Path() + " leads to this instance"
	}
	return "finds this instance only under `rd run`; for tests in an IDE, run `rd testcontainers enable`"
}
