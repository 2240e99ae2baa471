package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rd/config/environ"
)

// dialect is how a shell sets and unsets a variable, and escapes text between single quotes.
type dialect struct {
	set, unset string
	escape     *strings.Replacer
}

var dialects = map[string]dialect{
	"sh":   {"export %s='%s'\n", "unset %s\n", strings.NewReplacer(`'`, `'\''`)},
	"fish": {"set -gx %s '%s';\n", "set -e %s;\n", strings.NewReplacer(`\`, `\\`, `'`, `\'`)},
	"powershell": {
		"$env:%s = '%s'\n", "Remove-Item Env:%s -ErrorAction Ignore\n",
		strings.NewReplacer(`'`, `''`, "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛"),
	},
}

func newEnv() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the variables that point Docker's and Kubernetes's clients at this instance",
		Example: `  eval "$(rd env)"
  rd env --shell fish | source
  Remove-Item Alias:rd    # once in each PowerShell, where rd means Remove-Item
  rd env --shell powershell | Invoke-Expression`,
		Args: argCount(0, 0),
	}
	names := slices.Sorted(maps.Keys(dialects))
	// The default ignores $SHELL, which names the user's shell and not the script's.
	shell := cmd.Flags().String("shell", "sh", "the syntax: "+strings.Join(names, ", ")+"; bash and zsh take sh's")
	_ = cmd.RegisterFlagCompletionFunc("shell", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	return withOutput(cmd, onInstance(func(cmd *cobra.Command, in *instance, _ []string) error {
		d, known := dialects[strings.NewReplacer("bash", "sh", "zsh", "sh", "pwsh", "powershell").Replace(strings.ToLower(*shell))]
		if !known {
			return badUsage(cmd, errors.New("--shell takes "+strings.Join(names, ", ")))
		}
		var script strings.Builder
		values := map[string]*string{}
		for _, name := range environ.DockerOverrides {
			values[name] = nil
			fmt.Fprintf(&script, d.unset, name)
		}
		for _, v := range environ.Instance(in.paths) {
			values[v.Name] = &v.Value
			fmt.Fprintf(&script, d.set, v.Name, d.escape.Replace(v.Value))
		}
		return report(cmd, values, script.String)
	}))
}
