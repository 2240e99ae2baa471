package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rd/config"
)

// completeFirstArg completes a command's only argument from a list that depends on the instance.
func completeFirstArg(list func(context.Context, *instance) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		if in, err := locate(cmd); err == nil && len(args) == 0 {
			words = list(cmd.Context(), in)
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

var completeActor = completeFirstArg(func(ctx context.Context, in *instance) []string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	tree, _ := in.daemon.Tree(ctx) // without a daemon there are no actors
	return tree.Paths()
})

// matchingSettings lists the keys that begin with what has been typed. A process's keys
// are listed once its name and a dot are there, whether or not it exists yet.
func matchingSettings(cmd *cobra.Command, typed string) (found config.Listing) {
	settings := config.Defaults()
	if in, err := locate(cmd); err == nil {
		if file, err := config.Load(in.paths.Config); err == nil {
			settings = file.Settings
		}
	}
	for _, s := range settings.WithProcessOf(config.ParsePath(typed)).List().WithRunning(false) {
		if strings.HasPrefix(strings.ToLower(s.Path.String()), strings.ToLower(typed)) {
			found = append(found, s)
		}
	}
	return found
}

func completeKey(cmd *cobra.Command, args []string, typed string) (keys []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		for _, s := range matchingSettings(cmd, typed) {
			keys = append(keys, cobra.CompletionWithDesc(s.Path.String(), s.Key.Help))
		}
	}
	return keys, cobra.ShellCompDirectiveNoFileComp
}

func completeAssignment(cmd *cobra.Command, _ []string, typed string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
	key, value, hasValue := strings.Cut(typed, "=")
	if !hasValue {
		if table := config.ProcessesTable + "."; table != typed && strings.HasPrefix(table, typed) {
			words = append(words, cobra.CompletionWithDesc(table, "Your own programs, each under a name"))
		}
		for _, s := range matchingSettings(cmd, key) {
			words = append(words, cobra.CompletionWithDesc(s.Path.String()+"=", s.Key.Help))
		}
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	for _, s := range matchingSettings(cmd, key) {
		for _, choice := range s.Key.Choices {
			if strings.EqualFold(s.Path.String(), key) && strings.HasPrefix(strings.ToLower(choice), strings.ToLower(value)) {
				words = append(words, key+"="+choice)
			}
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
