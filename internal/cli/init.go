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

type initOptions struct{ upstream, openAPI, format string }

func initCommand() *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init DIR [--upstream HOST:PORT]",
		Short: "Write the files that protect a service",
		Long: "Write the files that protect a service, for \"up\" to run: a reader and a writer, an API key for each, and a test.\n" +
			"The keys are shown only once.\n\n" +
			"Without --upstream, write an example: policy, routes, tests, tokens, and Envoy with Compose.\n\n" +
			"DIR is made if need be. If it has any of the files' names already, nothing is written.",
		Example: "  kube-extauthz init authz --upstream 127.0.0.1:3000\n" +
			"  kube-extauthz init authz --upstream 127.0.0.1:3000 --openapi openapi.yaml",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case args[0] == "":
				return errors.New(`the directory's name is empty: for this one, write "."`)
			case o.upstream != "":
				return o.writeFolder(cmd, args[0])
			case o.openAPI != "":
				return errors.New("--openapi needs --upstream HOST:PORT, the address of the service")
			}
			files, err := starter.Write(args[0])
			if err != nil {
				return err
			}
			result := initResult{args[0], files, starter.Steps()}
			return answer(cmd, o.format, result, true, func(r *report) { r.starter(result) })
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.upstream, "upstream", "", "the service to protect, as `HOST:PORT`")
	flags.StringVar(&o.openAPI, "openapi", "", "take the routes and roles from this OpenAPI 3 or Swagger 2 `FILE`")
	addOutputFlag(flags, &o.format)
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
	r.linef("\nThat is an example. To protect a service of your own, with no Docker: kube-extauthz init DIR --upstream HOST:PORT")
}
