package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/server/heap"
	"github.com/kube-extauthz/kube-extauthz/internal/server/klogsink"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

func serveCommand() *cobra.Command {
	var server serving.Settings
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Answer Envoy's ext_authz checks",
		Long: "Answer Envoy's ext_authz checks, from files that reload as they change, and on SIGHUP.\n" +
			"An address is host:port or unix:PATH; an empty one turns the listener off.",
		Example: "  kube-extauthz serve --policy rbac/ --token-auth-file tokens.csv",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return serve(cmd, &server) },
	}
	cmd.Flags().SortFlags = false
	server.AddFlags(cmd.Flags(), serving.DefaultGRPCAddress, serving.DefaultAdminAddress)
	return cmd
}

func serve(cmd *cobra.Command, server *serving.Settings) error {
	if err := server.Check(); err != nil {
		return err
	}
	server.LogTo(telemetry.NewOperationalLog(cmd.ErrOrStderr()))
	defer server.LogBuffer.Close()
	klogsink.Install(server.Log)
	defer heap.Tune(server.Sources.Cluster.Enabled())()

	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	// A log reader that goes away must not take the authorizer with it.
	signal.Ignore(syscall.SIGPIPE)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	return server.Serve(ctx, cmd.OutOrStdout(), hangups)
}
