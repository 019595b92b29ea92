package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/reload"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

var errClosed = fmt.Errorf("%w: the service is closed", extauthz.ErrUnavailable)

// Config is what Start needs.
type Config struct {
	// Flags are those of "kube-extauthz serve" for policy, routes and identity, with the
	// same defaults, such as "--policy=rbac/" and "--token-auth-file=tokens.csv".
	// Flags for listeners and logs are errors, and no environment variable is read.
	Flags []string
	// Authenticator, if set, takes the place of the identity flags, which are then errors,
	// except for --client-address-header and --client-address-peer.
	Authenticator extauthz.Authenticator
	// Log gets a line of JSON for each reload and each fault. The default is standard error.
	Log io.Writer
}

// Service is an extauthz.Service that follows its files, and its cluster if it has one.
// Set Observe before the first request. Leave Publish to the reloads.
type Service struct {
	extauthz.Service
	ready atomic.Bool
	stop  func()
}

// Start returns a service that decides as the server would with those flags, and reloads as
// it does, until Close. It fails if the files have errors. With a cluster it waits for that
// cluster's policy. ctx bounds only the wait, and not the service.
func Start(ctx context.Context, config Config) (*Service, error) {
	options, err := config.parse()
	if err != nil {
		return nil, err
	}
	s := new(Service)
	log := zerolog.SyncWriter(quote.Visible{To: cmp.Or[io.Writer](config.Log, os.Stderr)})
	options.Log = zerolog.New(log).Level(zerolog.InfoLevel).With().Timestamp().Logger()
	options.Reloaded, options.Following = func(reload.Files, problem.List) {}, func(*cluster.Follower) {}
	options.Publish = func(next *snapshot.Built) {
		utilruntime.Must(s.Publish(next.Snapshot))
		s.ready.Store(next.Refusal == nil)
	}
	reloader, err := reload.New(options)
	if err != nil {
		return nil, err
	}
	if err := reloader.Start(ctx); err != nil {
		reloader.Close()
		return nil, err
	}

	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var reloading sync.WaitGroup
	reloading.Go(func() { reloader.Run(running, nil) })
	s.stop = sync.OnceFunc(func() {
		cancel()
		reloading.Wait()
		s.refuseAll()
		reloader.Close()
	})
	return s, nil
}

func (c *Config) parse() (reload.Options, error) {
	var options reload.Options
	options.Sources.Serves, options.Sources.Identity.Authenticator = true, c.Authenticator
	flags := pflag.NewFlagSet("load.Start", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	settings.AddPolicy(flags, &options.Sources)
	settings.AddReloading(flags, &options.Sources.Cluster, &options.PollOnly)
	settings.AddAnswers(flags, &options.Sources)
	takes := "policy, routes and the client's address, since it has an Authenticator"
	if c.Authenticator == nil {
		settings.AddIdentity(flags, &options.Sources.Identity)
		takes = "policy, routes and identity"
	} else {
		options.Sources.Identity.AddAddressFlags(flags)
	}
	err := flags.Parse(c.Flags)
	if errors.As(err, new(*pflag.NotExistError)) {
		err = fmt.Errorf("%w: this Config takes the server's flags for %s", err, takes)
	} else if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is not a flag: write each one as --name=value", flags.Arg(0))
	} else if err == nil {
		err = settings.CheckArgs(flags, c.Flags)
	}
	return options, err
}

// Ready is what the server's /readyz tells. It is false while every check gets 503, as when
// the cluster has been out of reach for too long, and after Close.
func (s *Service) Ready() bool { return s.ready.Load() }

// Close stops the reloads and all requests to other servers. From then on every request gets 503,
// since a policy that no longer reloads would miss a revocation. Stop your listeners first.
func (s *Service) Close() { s.stop() }

func (s *Service) refuseAll() {
	s.ready.Store(false)
	utilruntime.Must(s.Publish(extauthz.Snapshot{
		Authorizer: snapshot.Unavailable{Err: errClosed},
		Authenticator: extauthz.AuthenticatorFunc(func(context.Context, *attributes.Request) (attributes.User, error) {
			return attributes.User{}, errClosed
		}),
	}))
}
