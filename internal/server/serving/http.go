package serving

import (
	"context"
	"crypto/tls"
	"errors"
	stdlog "log"
	"net"
	"net/http"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/authzen"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/httpcheck"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/reviewapi"
)

// HTTPOptions configure checks over HTTP.
type HTTPOptions struct {
	Address, Mode, PathPrefix string
	// Timeout stands in for the deadline that only gRPC conveys.
	Timeout time.Duration
}

func (s *server) httpCheckEndpoint() *endpoint {
	checks := httpcheck.Handler(s, frontend.NewInFlight(0), httpcheck.Mode(s.HTTP.Mode), s.HTTP.PathPrefix)
	return s.httpEndpoint("--http-addr", s.HTTP.Address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), s.HTTP.Timeout)
		defer cancel()
		if s.tracer != nil {
			ctx = s.tracer.ContinueHTTP(ctx, r.Header)
		}
		checks.ServeHTTP(w, r.WithContext(ctx))
	}), s.certificates.config(tls.NoClientCert))
}

func (s *server) reviewEndpoint() *endpoint {
	clientAuth := tls.NoClientCert
	if identity := &s.Sources.Identity; identity.Given("client-ca-file") || identity.Given("requestheader-client-ca-file") {
		clientAuth = tls.RequestClientCert // The pipeline verifies it.
	}
	// AuthZEN reads a body before it knows the caller, so it must not take the room of an API server's reviews.
	handler := authzen.Handler(s, frontend.NewInFlight(0), reviewapi.Handler(s, frontend.NewInFlight(0)))
	e := s.httpEndpoint("--review-addr", s.ReviewAddress, handler, s.certificates.config(clientAuth))
	if s.certificates == nil {
		e.whyLocal = "its callers send credentials: off loopback it needs --tls-cert-file and --tls-private-key-file"
	}
	return e
}

// httpEndpoint serves plain HTTP if config is nil.
func (s *server) httpEndpoint(flag, address string, handler http.Handler, config *tls.Config) *endpoint {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       s.IdleTimeout,
		MaxHeaderBytes:    256 << 10,
		ErrorLog:          stdlog.New(s.Log.With().Str("flag", flag).Logger(), "", 0),
		// Go would answer "OPTIONS *" with 200, which a proxy takes for an allow.
		DisableGeneralOptionsHandler: true,
	}
	return &endpoint{
		flag:    flag,
		address: address,
		serve: func(listener net.Listener) error {
			if config != nil {
				listener = tls.NewListener(listener, config)
			}
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
		drain: func(ctx context.Context) {
			if server.Shutdown(ctx) != nil {
				_ = server.Close()
			}
		},
	}
}
