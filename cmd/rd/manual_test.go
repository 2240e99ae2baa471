package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"
)

var manFolder = flag.String("man", "", "where to keep the man pages, for `make dist`")

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			eachCommand(child, visit)
		}
	}
}

// `make docs` rewrites the page.
func TestTheReferencePageIsCurrent(t *testing.T) {
	var page strings.Builder
	root := newRoot()
	page.WriteString("<!-- `make docs` writes this page from the commands' help. -->\n# Commands\n\n")
	fmt.Fprintf(&page, "Each takes `--help`, and:\n\n```\n%s```\n\n", root.PersistentFlags().FlagUsages())
	fmt.Fprintf(&page, "`WAITING` stands for:\n\n```\n%s```\n", newStart().Flags().FlagUsages())
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd.HasSubCommands() && cmd.Name() != "completion" || cmd.Parent().Name() == "completion" {
			return
		}
		about := cmp.Or(cmd.Long, cmd.Short+".")
		switch cmd.Name() {
		case "set":
			about = cmd.Short + ". [settings.md](settings.md) has the keys."
		case "completion":
			cmd.Use, about = "completion bash|fish|powershell|zsh", cmd.Short+"."
		}
		cmd.DisableFlagsInUseLine = true
		if cmd.Flags().Lookup("wait") != nil {
			cmd.Use += " [WAITING]"
			assert.NilError(t, errors.Join(cmd.Flags().MarkHidden("wait"), cmd.Flags().MarkHidden("timeout")))
		}
		fmt.Fprintf(&page, "\n## `%s`\n\n%s\n", cmd.UseLine(), strings.TrimSpace(about))
		if details := strings.Trim(cmd.LocalFlags().FlagUsages()+"\n"+cmd.Example, "\n"); details != "" {
			fmt.Fprintf(&page, "\n```\n%s\n```\n", details)
		}
	})
	path, err := filepath.Abs("../../docs/commands.md")
	assert.NilError(t, err)
	golden.Assert(t, page.String(), path)
}

func TestManPages(t *testing.T) {
	folder, root := cmp.Or(*manFolder, t.TempDir()), newRoot()
	root.DisableAutoGenTag = true
	assert.NilError(t, doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "rd", Manual: "rd"}, folder))
	eachCommand(root, func(cmd *cobra.Command) {
		page, err := os.ReadFile(filepath.Join(folder, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1"))
		assert.NilError(t, err)
		assert.Check(t, strings.Contains(string(page), "--instance"), cmd.CommandPath())
	})
}
