package snapshot

import (
	"maps"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
)

// keyOrigin is all that fetched keys are trusted for. It leaves out our own
// credentials, so that a pod's token can rotate without our losing the keys.
type keyOrigin struct{ issuer, url, authority string }

func (l *load) authenticationConfig() (config authnconfig.Config) {
	o := &l.options.Identity.Tokens
	if o.ConfigFile == "" {
		return config
	}
	before := len(l.problems)
	if text, ok := l.text(o.ConfigFile); ok {
		config = authnconfig.Parse(o.ConfigFile, text, &l.tokens.expressions, &l.problems)
	}
	if len(l.problems[before:].Errors()) == 0 {
		l.warnOfStrayIssuers(config.Issuers)
	}
	for _, issuer := range config.Issuers {
		if slices.Contains(o.ServiceAccounts.Issuers, issuer.URL) {
			l.problems.Errorf(issuer.Position, "%s is also a --service-account-issuer: remove one of the two", issuer.URL)
		}
	}
	if config.Anonymous != nil && l.options.Policy.given("anonymous-auth") {
		l.problems.Errorf(config.Anonymous.Position, "anonymous replaces --anonymous-auth: give only one of them")
	}
	return config
}

// warnOfStrayIssuers finds flags about issuers that the file does not have. That
// is no error, or it would take a restart to remove an issuer.
func (l *load) warnOfStrayIssuers(configured []authnconfig.Issuer) {
	o := &l.options.Identity.Tokens
	var known []string
	for _, issuer := range configured {
		known = append(known, issuer.URL)
	}
	warn := func(flag string, names []string) {
		for _, name := range names {
			if !slices.Contains(known, name) {
				l.problems.Warnf(problem.Position{File: o.ConfigFile}, "%s: there is no issuer %q here%s", flag, name, problem.Suggest(name, known))
			}
		}
	}
	warn("--issuer-key-file", slices.Sorted(maps.Keys(o.keyFiles())))
	known = append(known, o.ServiceAccounts.Issuers...)
	warn("--system-issuers", o.SystemIssuers)
}

func (o *TokenOptions) keyFiles() map[string][]string {
	byIssuer := map[string][]string{}
	for _, pair := range o.KeyFiles {
		issuer, file, _ := strings.Cut(pair, "=")
		byIssuer[issuer] = append(byIssuer[issuer], file)
	}
	return byIssuer
}

func (l *load) issuers(configured []authnconfig.Issuer) jwt.Issuers {
	o := &l.options.Identity.Tokens
	all, keyFiles := jwt.Issuers{}, o.keyFiles()
	if names := o.ServiceAccounts.Issuers; len(names) > 0 {
		keys := l.serviceAccountKeys(&o.ServiceAccounts)
		for _, name := range names {
			all[name] = &jwt.Issuer{Name: name, Audiences: o.Audiences, Keys: keys, Mapper: jwt.ServiceAccounts{}, System: true}
		}
	}
	for _, c := range configured {
		issuer := &jwt.Issuer{Name: c.URL, Audiences: c.Audiences, Mapper: c.Mapping, System: slices.Contains(o.SystemIssuers, c.URL)}
		if paths := keyFiles[c.URL]; len(paths) > 0 {
			issuer.Keys = l.keysInFiles(paths)
		} else {
			issuer.Keys = l.discoveredKeys(keyOrigin{c.URL, c.DiscoveryURL, c.CertificateAuthority}, c.Position)
		}
		all[c.URL] = issuer
	}
	return all
}

func (l *load) serviceAccountKeys(o *ServiceAccountOptions) keyset.Provider {
	switch {
	case len(o.KeyFiles) > 0:
		return l.keysInFiles(o.KeyFiles)
	case o.Kubeconfig != "" || o.InCluster:
		return l.clusterKeys(o)
	}
	return l.discoveredKeys(keyOrigin{issuer: o.Issuers[0]}, problem.Position{})
}

func (l *load) clusterKeys(o *ServiceAccountOptions) keyset.Provider {
	connection := l.connection(o.Kubeconfig)
	if connection == nil {
		return keyset.Set{}
	}
	fetch, err := keyset.FromCluster(connection.Config)
	if err != nil {
		l.problems.Errorf(problem.Position{File: o.Kubeconfig}, "%v", err)
		return keyset.Set{}
	}
	return l.remoteKeys(keyOrigin{o.Issuers[0], connection.Config.Host, string(connection.Config.CAData)}, fetch)
}

func (l *load) keysInFiles(paths []string) (set keyset.Set) {
	for _, path := range paths {
		if text, ok := l.text(path); ok {
			set = append(set, keyset.ParseFile(path, text, &l.problems)...)
		}
	}
	return set
}

func (l *load) discoveredKeys(origin keyOrigin, at problem.Position) keyset.Provider {
	fetch, err := keyset.ByDiscovery(origin.issuer, origin.url, origin.authority)
	if err != nil {
		l.problems.Errorf(at, "issuer %s: %v", origin.issuer, err)
		return keyset.Set{}
	}
	return l.remoteKeys(origin, fetch)
}

func (l *load) remoteKeys(origin keyOrigin, fetch keyset.Fetch) *keyset.Remote {
	o := &l.options.Identity.Tokens
	return &keyset.Remote{Store: l.pool.keys.get(origin, keyset.NewStore()), Fetch: fetch, Refresh: o.KeyRefresh, MaxAge: o.KeyMaxAge}
}
