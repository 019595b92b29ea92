package serving

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"sync/atomic"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/reload"
)

// tlsFiles reload together, apart from the policy.
const tlsFiles reload.Files = "tls"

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
	// Each of these is nil if its files are broken.
	pair      []tls.Certificate
	clientCAs *x509.CertPool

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
	// A resumed session would outlive the authority that it was verified by.
	c.current.Store(first.over(&tls.Config{MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true, NextProtos: []string{"h2", "http/1.1"}}))
	c.seen = first
	s.reloaded(tlsFiles, nil)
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
	var loaded loadedTLS
	if pair, err := tls.X509KeyPair(read(o.CertFile), read(o.KeyFile)); err == nil {
		loaded.pair = []tls.Certificate{pair}
	} else if len(errs) == 0 {
		errs.Errorf(problem.Position{}, "%s and %s: %v", o.CertFile, o.KeyFile, err)
	}
	if before := len(errs); o.ClientCAFile != "" {
		if pool, err := certutil.NewPoolFromBytes(read(o.ClientCAFile)); err == nil {
			loaded.clientCAs = pool
		} else if len(errs) == before {
			errs.Errorf(problem.Position{File: o.ClientCAFile}, "%v", err)
		}
	}
	loaded.revision, loaded.errs = reader.Revision(), errs
	return loaded
}

// over returns a copy of config with the parts that loaded, so that a broken one does not hold up the other.
func (l loadedTLS) over(config *tls.Config) *tls.Config {
	config = config.Clone()
	if l.pair != nil {
		config.Certificates = l.pair
	}
	if l.clientCAs != nil {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, l.clientCAs
	}
	return config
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
		c.current.Store(next.over(c.current.Load()))
		c.reloaded(tlsFiles, next.errs)
		if len(next.errs) > 0 {
			c.Log.Error().Err(next.errs).Msg("reload failed; keeping the last good TLS certificates")
			return
		}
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
