package issuers

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/introspection"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// introspected is the issuer of opaque tokens. Its Introspector is nil if there is none.
type introspected struct {
	*introspection.Introspector
	// entry is how the configuration describes the issuer.
	entry string
}

func (s *Source) checkIntrospection(shared *authn.Options) error {
	if len(s.introspection) == 0 {
		return nil
	}
	switch issuer, file, _ := strings.Cut(s.introspection[0], "="); {
	case issuer == "" || file == "":
		return errors.New("--token-introspection: expected ISSUER=FILE, where the file holds client_id:secret")
	case len(s.introspection) > 1 || shared.Value("authentication-token-webhook-config-file") != "":
		return errors.New("--token-introspection can be given once, and not with --authentication-token-webhook-config-file: " +
			"an opaque token names no issuer, so each server would be sent the other's tokens")
	case s.configFile == "":
		return errors.New("--token-introspection needs --authentication-config, which says what the issuer's tokens mean")
	}
	return nil
}

// introspectedIssuer is empty without the flag.
func (s *Source) introspectedIssuer() (name, file string) {
	name, file, _ = strings.Cut(strings.Join(s.introspection, ""), "=")
	return name, file
}

func (l *load) introspector(configured []authnconfig.Issuer, issuers jwt.Issuers) introspected {
	name, path := l.introspectedIssuer()
	if name == "" {
		return introspected{}
	}
	file, ok := l.Read(path, nil)
	if !ok {
		return introspected{}
	}
	id, secret, err := parseClient(file)
	if err != nil {
		*l.Problems = append(*l.Problems, *err)
	}
	i := slices.IndexFunc(configured, func(c authnconfig.Issuer) bool { return c.URL == name })
	if err != nil || i < 0 {
		return introspected{}
	}
	c := configured[i]
	fresh, failure := introspection.New(introspection.Config{
		Issuer: issuers[name], DiscoveryURL: c.DiscoveryURL, Authority: c.CertificateAuthority, ClientID: id, Secret: secret,
	})
	if failure != nil {
		l.Problems.Errorf(c.Position, "issuer %s: %v", name, failure)
		return introspected{}
	}
	// The cache holds users, so it ends with the entry that mapped them.
	return introspected{remote.Pooled(l.Pool, sha256.Sum256(fmt.Appendf(nil, "%q", []string{c.Written, id, secret})), fresh), c.Written}
}

// parseClient quotes nothing of the file. The first colon ends the id, unless that is a URL.
func parseClient(file authn.File) (id, secret string, _ *problem.Problem) {
	number, found := 0, 0
	for line := range strings.Lines(string(file.Text)) {
		number++
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		at := strings.Index(line, ":")
		if strings.HasPrefix(line, "https://") {
			at = strings.LastIndex(line, ":")
		}
		if found++; found > 1 || at < 1 || at == len(line)-1 {
			return "", "", &problem.Problem{Position: problem.Position{File: file.Path, Line: number}, Message: "expected one line of client_id:secret"}
		}
		id, secret = strings.TrimSpace(line[:at]), strings.TrimSpace(line[at+1:])
	}
	if found == 0 {
		return "", "", &problem.Problem{Position: problem.Position{File: file.Path, Line: 1}, Message: "expected one line of client_id:secret"}
	}
	return id, secret, nil
}

// discover spares the first request the wait, and tells at once of an issuer that has no endpoint.
func (i introspected) discover(ctx context.Context, log zerolog.Logger) {
	if _, err := i.Endpoint(ctx); err != nil && ctx.Err() == nil {
		log.Error().Err(err).Msg("cannot find the introspection endpoint; each opaque token tries again")
	}
}
