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
	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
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
	var decisionLog, auditLog, logLevel string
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
			return serve(cmd.Context(), options, decisionLog, auditLog, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.GRPCAddress, "grpc-addr", defaultGRPCAddress, "the `ADDRESS` for ext_authz and gRPC health")
	flags.BoolVar(&options.DynamicMetadata, "dynamic-metadata", false, "return dynamic metadata to every gRPC check, and not only to one that asks")
	flags.StringVar(&options.AdminAddress, "admin-addr", defaultAdminAddress, "the `ADDRESS` for /livez, /readyz and /metrics")
	flags.StringVar(&options.HTTP.Address, "http-addr", "", "the `ADDRESS` for checks over HTTP")
	flagvalue.Choice(flags, &options.HTTP.Mode, "http-mode", "", "how those checks describe a request",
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
	flags.StringVar(&auditLog, "audit-log-path", "", "also write each decision as a Kubernetes audit Event: a `FILE` to append to, or - for stdout")
	flagvalue.Choice(flags, &logLevel, "log-level", "", "the least level logged to stderr", "info", "debug", "warn", "error")
	flags.DurationVar(&options.ShutdownDelay, "shutdown-delay-duration", 0, "how long to go on serving after SIGTERM, with health checks failing")
	return cmd
}

func newLogger(out io.Writer, level string) zerolog.Logger {
	parsed, _ := zerolog.ParseLevel(level) // The flag takes only valid levels.
	return zerolog.New(out).Level(parsed).With().Timestamp().Logger()
}

func serve(ctx context.Context, options serving.Options, decisionLog, auditLog string, stdout io.Writer) (err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	// A log reader that goes away must not take the authorizer with it.
	signal.Ignore(syscall.SIGPIPE)

	logs := logDestinations{stdout: stdout}
	defer func() { err = errors.Join(err, logs.close()) }()
	if options.DecisionLog, err = logs.open(decisionLog); err != nil {
		return fmt.Errorf("--decision-log: %w", err)
	}
	if options.AuditLog, err = logs.open(auditLog); err != nil {
		return fmt.Errorf("--audit-log-path: %w", err)
	}

	hangups, reload := make(chan os.Signal, 1), make(chan struct{}, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer close(hangups)
	defer signal.Stop(hangups)
	go func() {
		for range hangups {
			logs.reopen()
			select {
			case reload <- struct{}{}:
			default:
			}
		}
	}()
	options.Reload = reload

	return serving.Run(ctx, options)
}

// logDestinations are where the server writes its decisions.
type logDestinations struct {
	// stdout is nil once a log has taken it.
	stdout io.Writer
	files  []*telemetry.LogFile
}

// errSharedLog keeps two writers from tearing each other's lines, and the tools from counting each request twice.
var errSharedLog = errors.New("the decision log goes there already: name another file, or give --decision-log off")

// open returns nil for a log that is off.
func (d *logDestinations) open(name string) (out io.Writer, err error) {
	switch name {
	case "off", "":
		return nil, nil
	case "stdout", "-":
		if out, d.stdout = d.stdout, nil; out == nil {
			return nil, errSharedLog
		}
		return out, nil
	}
	file, err := telemetry.OpenLogFile(name)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(d.files, file.Same) {
		err = errSharedLog
	}
	d.files = append(d.files, file)
	return file, err
}

func (d *logDestinations) reopen() {
	for _, file := range d.files {
		file.Reopen()
	}
}

func (d *logDestinations) close() (err error) {
	for _, file := range d.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
