package extauthz

import (
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/httpcheck"
)

type (
	// Snapshot is everything that decides a request. A request sees exactly one.
	Snapshot = decide.Snapshot
	// Candidate is what the files hold beside a broken one. It can take access away, and cannot give any.
	Candidate = decide.Candidate
	// Authenticator finds out who makes a request. Its error refuses the request, and is logged.
	Authenticator = decide.Authenticator
	// AuthenticatorFunc makes a function an Authenticator.
	AuthenticatorFunc = decide.AuthenticatorFunc
	// Router finds out what a request needs. Its error means that the request is malformed.
	Router = decide.Router
	// Plan is what a request needs in order to pass. The zero value refuses.
	Plan = decide.Plan
	// Result is how one request was decided, and why. It is safe to keep, and must not be changed.
	Result = decide.Answer
	// HTTPMode is how a proxy describes a request in a check over HTTP.
	HTTPMode = httpcheck.Mode
)

var (
	// ErrUnavailable marks an Authenticator's error as the failure of something
	// that it depends on. The answer is then 503 and not 401.
	ErrUnavailable = decide.ErrUnavailable
	// ErrNoCredential is an Authenticator's error where anonymous callers are not
	// welcome. A public route takes them all the same.
	ErrNoCredential = decide.ErrNoCredential
	// ErrCrossOrigin is an Authenticator's error for a credential that a browser sends by
	// itself, on a request that another site may have caused. The answer is then 403.
	ErrCrossOrigin = decide.ErrCrossOrigin
)

const (
	// HTTPEnvoy is Envoy's HTTP service: the check has the request's own method and path.
	HTTPEnvoy = httpcheck.Envoy
	// HTTPForwarded is Caddy's and Traefik's: X-Forwarded-Method, -Uri and -Host.
	HTTPForwarded = httpcheck.Forwarded
	// HTTPOriginal is nginx's: X-Original-Method and X-Original-URI, with Host.
	HTTPOriginal = httpcheck.Original

	// DefaultMaxStreamDuration is a Snapshot's MaxStreamDuration if it names none.
	DefaultMaxStreamDuration = decide.DefaultMaxStreamDuration
)

// KubernetesPlan reads a request by the Kubernetes URL grammar, as a snapshot without a Router does.
func KubernetesPlan(method, target string) (Plan, error) {
	return decide.KubernetesPlan(method, target)
}
