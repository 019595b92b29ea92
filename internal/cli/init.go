package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/tools/starter"
)

type initResult struct {
	Directory string         `json:"directory"`
	Files     []string       `json:"files"`
	Steps     []starter.Step `json:"steps"`
}

func initCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Write a starter: policy, routes, tests, tokens, and Envoy with Compose",
		Long: "Write a starter: policy, routes, tests, tokens, and Envoy with Compose.\n\n" +
			"DIR is made if need be. If it has any of the starter's names already, nothing is written.",
		Example: "  kube-extauthz init authz",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return errors.New(`the directory's name is empty: for this one, write "."`)
			}
			files, err := starter.Write(args[0])
			if err != nil {
				return err
			}
			result := initResult{args[0], files, starter.Steps()}
			return answer(cmd, format, result, true, func(r *report) { r.starter(result) })
		},
	}
	addOutputFlag(cmd.Flags(), &format)
	return cmd
}

func (r *report) starter(result initResult) {
	r.linef("Wrote %s to %s. Run these there; README.md has them too.", plural(len(result.Files), "file"), result.Directory)
	for _, step := range result.Steps {
		r.linef("\n%s:", step.Title)
		for _, command := range step.Commands {
			r.linef("  %s", command)
		}
	}
}
