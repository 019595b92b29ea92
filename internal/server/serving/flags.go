package serving

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"os"

	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

// Where "serve" listens unless it is told otherwise.
const (
	DefaultGRPCAddress  = "127.0.0.1:9191"
	DefaultAdminAddress = "127.0.0.1:9192"
)

// Settings are the flags of "serve", which the module takes too.
type Settings struct {
	Options
	decisionLog, auditLog, logLevel string
}

// AddFlags takes the defaults of two addresses.
func (s *Settings) AddFlags(flags *pflag.FlagSet, grpcAddress, adminAddress string) {
	flags.StringVar(&s.GRPCAddress, "grpc-addr", grpcAddress, "the `ADDRESS` for ext_authz and gRPC health")
	flags.BoolVar(&s.DynamicMetadata, "dynamic-metadata", false, "return dynamic metadata to every gRPC check, and not only to one that asks")
	flags.StringVar(&s.AdminAddress, "admin-addr", adminAddress, "the `ADDRESS` for /livez, /readyz and /metrics")
	flags.StringVar(&s.HTTP.Address, "http-addr", "", "the `ADDRESS` for checks over HTTP")
	flagvalue.Choice(flags, &s.HTTP.Mode, "http-mode", "", "how those checks describe a request",
		string(extauthz.HTTPEnvoy), string(extauthz.HTTPForwarded), string(extauthz.HTTPOriginal))
	flags.StringVar(&s.HTTP.PathPrefix, "http-path-prefix", "", "the path_prefix of Envoy's HTTP service, if it has one")
	flags.DurationVar(&s.HTTP.Timeout, "http-timeout", 2*time.Second, "how long a check over HTTP may wait for a dependency; keep it below the proxy's timeout")
	flags.StringVar(&s.ReviewAddress, "review-addr", "", "the `ADDRESS` for Kubernetes' review API; off loopback it needs TLS")
	flags.StringVar(&s.ConsoleAddress, "console-addr", "", "the `ADDRESS` for the web console and pprof; loopback or a Unix socket only")
	flags.StringVar(&s.TLS.CertFile, "tls-cert-file", "", "serve TLS, except on the admin listener, with this PEM `FILE`")
	flags.StringVar(&s.TLS.KeyFile, "tls-private-key-file", "", "the certificate's key, a PEM `FILE`")
	flags.StringVar(&s.TLS.ClientCAFile, "tls-client-ca-file", "", "take only TLS clients whose certificate verifies against this PEM `FILE`")
	flags.Var((*octalMode)(&s.SocketMode), "socket-mode", "the permissions of Unix sockets, such as 0660 (default: by the umask)")
	settings.AddPolicy(flags, &s.Sources)
	settings.AddReloading(flags, &s.Sources.Cluster, &s.PollOnly)
	settings.AddIdentity(flags, &s.Sources.Identity)
	settings.AddAnswers(flags, &s.Sources)
	flags.StringVar(&s.decisionLog, "decision-log", "stdout", "stdout, off, or a `FILE` to append to")
	flags.StringVar(&s.auditLog, "audit-log-path", "", "also write each decision as a Kubernetes audit Event: a `FILE` to append to, or - for stdout")
	flagvalue.Choice(flags, &s.logLevel, "log-level", "", "the least level logged to stderr", "info", "debug", "warn", "error")
	flags.DurationVar(&s.ShutdownDelay, "shutdown-delay-duration", 0, "how long to go on serving after SIGTERM, with health checks failing")
}

// Check finds the faults in the flags that a load would not.
func (s *Settings) Check() error {
	if s.HTTP.Timeout <= 0 {
		return errors.New("--http-timeout must be above zero")
	}
	if i := slices.IndexFunc(s.Sources.Policy.Paths, files.IsPipe); i >= 0 {
		return fmt.Errorf("--policy %s: the server cannot reload a pipe: save the manifests in a file", s.Sources.Policy.Paths[i])
	}
	return nil
}

// LogTo sets Log, at the level that the flags name.
func (s *Settings) LogTo(out *telemetry.OperationalLog) {
	level, _ := zerolog.ParseLevel(s.logLevel) // The flag takes only valid levels.
	s.LogBuffer, s.Log = out, zerolog.New(out).Level(level).With().Timestamp().Logger()
}

// Serve opens the logs, and runs the server. A signal on hangups, which may be nil, opens them again and reloads.
func (s *Settings) Serve(ctx context.Context, stdout io.Writer, hangups <-chan os.Signal) (err error) {
	options, logs := s.Options, logDestinations{stdout: stdout}
	defer func() { err = errors.Join(err, logs.close()) }()
	if options.DecisionLog, err = logs.open(s.decisionLog); err != nil {
		return fmt.Errorf("--decision-log: %w", err)
	}
	if options.AuditLog, err = logs.open(s.auditLog); err != nil {
		return fmt.Errorf("--audit-log-path: %w", err)
	}

	reload, ended := make(chan struct{}, 1), make(chan struct{})
	defer close(ended)
	guard.Go(func() {
		for {
			select {
			case <-hangups:
			case <-ended:
				return
			}
			logs.reopen()
			select {
			case reload <- struct{}{}:
			default:
			}
		}
	})
	options.Reload = reload
	return Run(ctx, options)
}

// octalMode is a flag that holds permission bits.
type octalMode fs.FileMode

func (m *octalMode) Type() string   { return "mode" }
func (m *octalMode) String() string { return strconv.FormatUint(uint64(*m), 8) }

func (m *octalMode) Set(text string) error {
	bits, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return errors.New("expected octal permissions, such as 0660")
	}
	*m = octalMode(bits)
	return nil
}
