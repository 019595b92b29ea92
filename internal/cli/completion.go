package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/policies"
)

// completeFlagValues teaches the shell the values of every command's flags, where they are known.
func completeFlagValues(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if complete := completionOf(flag); complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // It fails only if the flag has one already.
		}
	})
	for _, child := range cmd.Commands() {
		completeFlagValues(child)
	}
}

func completionOf(flag *pflag.Flag) cobra.CompletionFunc {
	if choices := flagvalue.Choices(flag); choices != nil {
		return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	}
	switch flag.Name {
	case "authorization-mode":
		return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			earlier := typed[:strings.LastIndex(typed, ",")+1]
			return continuations(typed, earlier, snapshot.Modes()), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
	case "routes":
		// With no preset to offer, the shell completes a file's name.
		return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			if !strings.HasPrefix(typed, "pre") {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return continuations(typed, routes.PresetPrefix, policies.Presets()), cobra.ShellCompDirectiveDefault
		}
	}
	return nil
}

func continuations(typed, prefix string, words []string) (matches []string) {
	for _, word := range words {
		if strings.HasPrefix(prefix+word, typed) {
			matches = append(matches, prefix+word)
		}
	}
	return matches
}
