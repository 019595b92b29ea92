package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/server/klogsink"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

const (
	defaultGRPCAddress  = "127.0.0.1:9191"
	defaultAdminAddress = "127.0.0.1:9192"
)

func serveCommand() *cobra.Command {
	var options serving.Options
	var decisionLog, logLevel string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Answer Envoy's ext_authz checks",
		Long: "Answer Envoy's ext_authz checks, from files that reload as they change, and on SIGHUP.\n" +
			"An address is host:port or unix:PATH; an empty one turns the listener off.",
		Example: "  kube-extauthz serve --policy rbac/ --token-auth-file tokens.csv",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.HTTP.Timeout <= 0 {
				return errors.New("--http-timeout must be above zero")
			}
			if i := slices.IndexFunc(options.Sources.Policy.Paths, files.IsPipe); i >= 0 {
				return fmt.Errorf("--policy %s: the server cannot reload a pipe: save the manifests in a file", options.Sources.Policy.Paths[i])
			}
			options.LogBuffer = telemetry.NewOperationalLog(cmd.ErrOrStderr())
			defer options.LogBuffer.Close()
			options.Log = newLogger(options.LogBuffer, logLevel)
			klogsink.Install(options.Log)
			defer tuneHeap(options.Sources.Cluster.Enabled(), memlimit.FromCgroup)()
			return serve(cmd.Context(), options, decisionLog, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.GRPCAddress, "grpc-addr", defaultGRPCAddress, "the `ADDRESS` for ext_authz and gRPC health")
	flags.StringVar(&options.AdminAddress, "admin-addr", defaultAdminAddress, "the `ADDRESS` for /livez, /readyz and /metrics")
	flags.StringVar(&options.HTTP.Address, "http-addr", "", "the `ADDRESS` for checks over HTTP")
	settings.Choice(flags, &options.HTTP.Mode, "http-mode", "", "how those checks describe a request",
		string(extauthz.HTTPEnvoy), string(extauthz.HTTPForwarded), string(extauthz.HTTPOriginal))
	flags.StringVar(&options.HTTP.PathPrefix, "http-path-prefix", "", "the path_prefix of Envoy's HTTP service, if it has one")
	flags.DurationVar(&options.HTTP.Timeout, "http-timeout", 2*time.Second, "how long a check over HTTP may wait for a dependency; keep it below the proxy's timeout")
	flags.StringVar(&options.ReviewAddress, "review-addr", "", "the `ADDRESS` for Kubernetes' review API; off loopback it needs TLS")
	flags.StringVar(&options.ConsoleAddress, "console-addr", "", "the `ADDRESS` for the web console and pprof; loopback or a Unix socket only")
	flags.StringVar(&options.TLS.CertFile, "tls-cert-file", "", "serve TLS, except on the admin listener, with this PEM `FILE`")
	flags.StringVar(&options.TLS.KeyFile, "tls-private-key-file", "", "the certificate's key, a PEM `FILE`")
	flags.StringVar(&options.TLS.ClientCAFile, "tls-client-ca-file", "", "take only TLS clients whose certificate verifies against this PEM `FILE`")
	flags.Var((*octalMode)(&options.SocketMode), "socket-mode", "the permissions of Unix sockets, such as 0660 (default: by the umask)")
	settings.AddPolicy(flags, &options.Sources)
	settings.AddReloading(flags, &options.Sources.Cluster, &options.PollOnly)
	settings.AddIdentity(flags, &options.Sources.Identity)
	settings.AddAnswers(flags, &options.Sources)
	flags.StringVar(&decisionLog, "decision-log", "stdout", "stdout, off, or a `FILE` to append to")
	settings.Choice(flags, &logLevel, "log-level", "", "the least level logged to stderr", "info", "debug", "warn", "error")
	flags.DurationVar(&options.ShutdownDelay, "shutdown-delay-duration", 0, "how long to go on serving after SIGTERM, with health checks failing")
	return cmd
}

func newLogger(out io.Writer, level string) zerolog.Logger {
	parsed, _ := zerolog.ParseLevel(level) // The flag takes only valid levels.
	return zerolog.New(out).Level(parsed).With().Timestamp().Logger()
}

func serve(ctx context.Context, options serving.Options, decisionLog string, stdout io.Writer) (err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	// A log reader that goes away must not take the authorizer with it.
	signal.Ignore(syscall.SIGPIPE)

	reopen := func() {}
	switch decisionLog {
	case "off", "":
	case "stdout", "-":
		options.DecisionLog = stdout
	default:
		file, openErr := telemetry.OpenLogFile(decisionLog)
		if openErr != nil {
			return fmt.Errorf("--decision-log: %w", openErr)
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		options.DecisionLog, reopen = file, file.Reopen
	}

	hangups, reload := make(chan os.Signal, 1), make(chan struct{}, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer close(hangups)
	defer signal.Stop(hangups)
	go func() {
		for range hangups {
			reopen()
			select {
			case reload <- struct{}{}:
			default:
			}
		}
	}()
	options.Reload = reload

	return serving.Run(ctx, options)
}
