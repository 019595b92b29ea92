package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/openapi"
)

func routesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "routes",
		Short: "Work with route maps",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(fromOpenAPICommand())
	return cmd
}

func fromOpenAPICommand() *cobra.Command {
	var options openapi.Options
	var dir string
	var overwrite bool
	cmd := &cobra.Command{
		Use:   "from-openapi FILE",
		Short: "Write a route map and roles from an OpenAPI 3 or Swagger 2 document",
		Long: "Write a route map and roles from an OpenAPI 3 or Swagger 2 document, in YAML or JSON.\n\n" +
			"Each tag gets a reader and a writer role, and two more roles aggregate those of all tags but the administrators'.\n" +
			"A custom method, such as /jobs/{id}:cancel, gets a permission of its own.\n" +
			"Only an operation with its own \"security: []\" is public. Review the result: resources are inferred from paths.",
		Example: "  kube-extauthz routes from-openapi openapi.yaml --api-group shop.example.com --namespace-parameter tenant --output-dir authz",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := readAPI(cmd, args[0], options)
			if err != nil {
				return err
			}
			if dir == "" {
				_, err := io.WriteString(cmd.OutOrStdout(), files.Routes+"---\n"+files.Roles)
				return err
			}
			return writeGenerated(cmd.OutOrStdout(), dir, *files, overwrite)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.APIGroup, "api-group", "", "the API group of every resource (default: from the document's title)")
	flags.StringArrayVar(&options.NamespaceParameters, "namespace-parameter", nil, "the `NAME` of a path parameter that is the namespace; repeatable. Without one, every grant must be cluster-wide")
	flags.BoolVar(&options.WholePaths, "whole-paths", false, "name each resource after its whole path, with - for each parameter")
	flags.BoolVar(&options.SharePermissions, "share-permissions", false, "let unrelated operations need the same permission where their short names coincide")
	flags.StringArrayVar(&options.AdminTags, "admin-tag", nil, "a `TAG` of administrators' operations, beside those whose names say so; repeatable")
	flags.BoolVar(&options.IncludeAdmin, "include-admin", false, "put the administrators' operations in the reader and writer roles too")
	flags.BoolVar(&options.Scopes, "scopes", false, "have each route also need the OAuth scopes that the document gives its operation")
	flags.StringVar(&options.BasePath, "base-path", "", "what comes before every path (default: the paths of the document's servers, or its basePath)")
	flags.StringVar(&dir, "output-dir", "", "write routes.yaml and roles.yaml in this `DIR`, in place of printing both")
	flags.BoolVar(&overwrite, "overwrite", false, "replace those files if they exist")
	cmd.MarkFlagsMutuallyExclusive("admin-tag", "include-admin")
	return cmd
}

func readAPI(cmd *cobra.Command, path string, options openapi.Options) (*openapi.Files, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var problems problem.List
	files := openapi.Generate(path, text, options, &problems)
	if len(problems.Errors()) > 0 {
		return nil, problems.Sorted()
	}
	for _, warning := range problems.Sorted() {
		cmd.PrintErrln(quote.Printable(warning.String()))
	}
	return &files, nil
}

func writeGenerated(out io.Writer, dir string, files openapi.Files, overwrite bool) error {
	routes, roles := filepath.Join(dir, "routes.yaml"), filepath.Join(dir, "roles.yaml")
	for _, path := range []string{routes, roles} {
		if _, err := os.Lstat(path); err == nil && !overwrite {
			return fmt.Errorf("%s exists: use --overwrite to replace it", path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, file := range [][2]string{{routes, files.Routes}, {roles, files.Roles}} {
		// By rename from a hidden name, so that a running server never loads half a file.
		draft := filepath.Join(dir, "."+filepath.Base(file[0])+".draft")
		if err := os.WriteFile(draft, []byte(file[1]), 0o644); err != nil {
			return err
		}
		if err := os.Rename(draft, file[0]); err != nil {
			return errors.Join(err, os.Remove(draft))
		}
	}
	_, err := fmt.Fprintf(out, "wrote %s and %s\n", routes, roles)
	return err
}
