package serving

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"sync/atomic"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kube-extauthz/kube-extauthz/internal/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/source/files"
	"github.com/kube-extauthz/kube-extauthz/internal/telemetry"
)

// TLSOptions name the PEM files for the gRPC, HTTP and review listeners.
type TLSOptions struct {
	CertFile, KeyFile string
	// ClientCAFile makes the listeners require a client certificate.
	ClientCAFile string
}

// certificates follows the TLS files. It has its own watcher, so that a broken
// policy cannot hold up a renewal until the certificate expires.
type certificates struct {
	*server
	watcher files.Watcher[loadedTLS]
	current atomic.Pointer[tls.Config]
	seen    loadedTLS
}

type loadedTLS struct {
	config   *tls.Config
	revision string
	errs     problem.List
}

// newCertificates returns nil if TLS is off.
func newCertificates(ctx context.Context, s *server) (*certificates, error) {
	switch {
	case s.TLS == TLSOptions{}:
		return nil, nil
	case s.TLS.CertFile == "" || s.TLS.KeyFile == "":
		return nil, errors.New("TLS needs both --tls-cert-file and --tls-private-key-file")
	}
	c := &certificates{server: s, watcher: files.Watcher[loadedTLS]{PollOnly: s.PollOnly, Log: s.Log, Load: s.TLS.load}}
	first, err := c.watcher.First(ctx)
	if err != nil {
		return nil, err
	}
	if len(first.errs) > 0 {
		return nil, first.errs
	}
	c.current.Store(first.config)
	c.seen = first
	s.reloaded(telemetry.TLSFiles, nil)
	return c, nil
}

func (o TLSOptions) load(reader *files.Reader) loadedTLS {
	var errs problem.List
	read := func(path string) []byte {
		text, err := reader.Text(path)
		if err != nil {
			errs.Errorf(problem.Position{File: path}, "%v", err)
		}
		return text
	}
	// A resumed session would outlive the authority that it was verified by.
	config := &tls.Config{MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true, NextProtos: []string{"h2", "http/1.1"}}
	pair, err := tls.X509KeyPair(read(o.CertFile), read(o.KeyFile))
	if err != nil && len(errs) == 0 {
		errs.Errorf(problem.Position{}, "%s and %s: %v", o.CertFile, o.KeyFile, err)
	}
	config.Certificates = []tls.Certificate{pair}
	if o.ClientCAFile != "" {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		if config.ClientCAs, err = certutil.NewPoolFromBytes(read(o.ClientCAFile)); err != nil && len(errs) == 0 {
			errs.Errorf(problem.Position{File: o.ClientCAFile}, "%v", err)
		}
	}
	return loadedTLS{config, reader.Revision(), errs}
}

func (c *certificates) run(ctx context.Context) {
	if c == nil {
		return
	}
	c.watcher.Run(ctx, nil, func(next loadedTLS, _ bool) {
		if next.revision == c.seen.revision && slices.Equal(next.errs, c.seen.errs) {
			return
		}
		c.seen = next
		c.reloaded(telemetry.TLSFiles, next.errs)
		if len(next.errs) > 0 {
			c.Log.Error().Err(next.errs).Msg("reload failed; keeping the last good TLS certificates")
			return
		}
		c.current.Store(next.config)
		c.Log.Info().Msg("TLS certificates loaded")
	})
}

// config returns nil if TLS is off. Clients are asked for a certificate as
// least says, unless one is required anyway.
func (c *certificates) config(least tls.ClientAuthType) *tls.Config {
	if c == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := c.current.Load().Clone()
		config.ClientAuth = max(config.ClientAuth, least)
		return config, nil
	}}
}
