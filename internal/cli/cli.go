// Package cli is the command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
)

// Exit codes.
const (
	exitYes       = 0
	exitNo        = 1
	exitCannotRun = 2
)

// errNo ends a command that has already printed its answer, which was no.
var errNo = errors.New("no")

// Run runs a command line, without the program's name, and returns the exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "kube-extauthz",
		Short: "Kubernetes authorization for anything behind Envoy",
		Long: "Kubernetes authorization for anything behind Envoy.\n\n" +
			"To protect a service, run \"init DIR --upstream HOST:PORT\" and then \"up DIR\".\n" +
			"Every flag can also be set in the environment: --grpc-addr as " + settings.EnvironmentPrefix + "GRPC_ADDR.\n" +
			"Exit codes: 0 yes, 1 no, 2 could not run.",
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// The commands that complete a line get one that is still being typed.
			if cmd.DisableFlagParsing {
				return nil
			}
			return errors.Join(settings.CheckArgs(cmd.Flags(), args), settings.ReadEnvironment(cmd.Flags()))
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee %q", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(initCommand(), upCommand(), envoyConfigCommand(), serveCommand(), checkCommand(), healthcheckCommand())
	root.AddCommand(routesCommand(), keysCommand(), diffCommand(), versionCommand())
	root.AddCommand(takingFolders(
		canICommand(), explainCommand(), whoCanCommand(), whereCanCommand(), lintCommand(), testCommand(), replayCommand(), suggestCommand(), unusedCommand(),
	)...)
	completeFlagValues(root)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	ctx, done := context.WithCancel(ctx)
	defer done()
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitYes
	case errors.Is(err, errNo):
		return exitNo
	default:
		// Cobra indents its suggestions with tabs.
		_, _ = fmt.Fprintln(stderr, quote.Lines(strings.ReplaceAll(err.Error(), "\n\t", "\n  ")))
		return exitCannotRun
	}
}
