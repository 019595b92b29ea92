package issuers

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/authnconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/keyset"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// load is one reading of the source's files.
type load struct {
	*Source
	*authn.Loading
}

// keyOrigin is all that fetched keys are trusted for. It leaves out our own
// credentials, so that a pod's token can rotate without our losing the keys.
type keyOrigin struct{ issuer, url, authority string }

func (l *load) config() (config authnconfig.Config) {
	if l.configFile == "" {
		return config
	}
	before := len(*l.Problems)
	file, ok := l.Read(l.configFile, document.CheckFileSpelling)
	if ok {
		config = authnconfig.Parse(file.Path, file.Text, &l.expressions, l.Problems)
	}
	if len((*l.Problems)[before:].Errors()) == 0 {
		l.warnOfStrayIssuers(file.Path, config.Issuers)
	}
	for _, issuer := range config.Issuers {
		if issuer.URL != "" && issuer.URL == l.Value(authn.OwnIssuerFlag) {
			l.Problems.Errorf(issuer.Position, "%s is the --identity-token-issuer, so a backend could act as its callers: remove this entry", issuer.URL)
		}
		if slices.Contains(l.accounts.Issuers, issuer.URL) {
			l.Problems.Errorf(issuer.Position, "%s is also a --service-account-issuer: remove one of the two", issuer.URL)
		}
	}
	if config.Anonymous != nil && l.Given("anonymous-auth") {
		l.Problems.Errorf(config.Anonymous.Position, "anonymous replaces --anonymous-auth: give only one of them")
	}
	return config
}

// warnOfStrayIssuers finds flags about issuers that the file does not have. That
// is no error, or it would take a restart to remove an issuer.
func (l *load) warnOfStrayIssuers(file string, configured []authnconfig.Issuer) {
	var known []string
	for _, issuer := range configured {
		known = append(known, issuer.URL)
	}
	warn := func(flag string, names []string) {
		for _, name := range names {
			if !slices.Contains(known, name) {
				l.Problems.Warnf(problem.Position{File: file}, "%s: there is no issuer %q here%s", flag, name, problem.Suggest(name, known))
			}
		}
	}
	warn("--issuer-key-file", slices.Sorted(maps.Keys(l.keyFilesByIssuer())))
	if name, _ := l.introspectedIssuer(); name != "" {
		warn("--token-introspection", []string{name})
	}
	known = append(known, l.accounts.Issuers...)
	warn("--system-issuers", l.systemIssuers)
}

func (l *load) keyFilesByIssuer() map[string][]string {
	byIssuer := map[string][]string{}
	for _, pair := range l.keyFiles {
		issuer, file, _ := strings.Cut(pair, "=")
		byIssuer[issuer] = append(byIssuer[issuer], file)
	}
	return byIssuer
}

func (l *load) issuers(configured []authnconfig.Issuer) jwt.Issuers {
	all, keyFiles := jwt.Issuers{}, l.keyFilesByIssuer()
	if names := l.accounts.Issuers; len(names) > 0 {
		keys := l.serviceAccountKeys(&l.accounts)
		for _, name := range names {
			all[name] = &jwt.Issuer{Name: name, Audiences: l.Audiences, Keys: keys, Mapper: jwt.ServiceAccounts{}, System: true}
		}
	}
	for _, c := range configured {
		issuer := &jwt.Issuer{Name: c.URL, Audiences: c.Audiences, Mapper: c.Mapping, System: slices.Contains(l.systemIssuers, c.URL)}
		if paths := keyFiles[c.URL]; len(paths) > 0 {
			l.Reader.Include(sha256.Sum256([]byte(c.URL))) // The revision says whose keys follow.
			issuer.Keys = l.keysInFiles(paths)
		} else {
			issuer.Keys = l.discoveredKeys(keyOrigin{c.URL, c.DiscoveryURL, c.CertificateAuthority}, c.Position)
		}
		all[c.URL] = issuer
	}
	return all
}

func (l *load) serviceAccountKeys(o *serviceAccounts) keyset.Provider {
	switch {
	case len(o.KeyFiles) > 0:
		return l.keysInFiles(o.KeyFiles)
	case o.Kubeconfig != "" || o.InCluster:
		return l.clusterKeys(o)
	}
	return l.discoveredKeys(keyOrigin{issuer: o.Issuers[0]}, problem.Position{})
}

func (l *load) clusterKeys(o *serviceAccounts) keyset.Provider {
	connection := l.Connect(o.Kubeconfig)
	if connection == nil {
		return keyset.Set{}
	}
	fetch, err := keyset.FromCluster(connection.Config)
	if err != nil {
		l.Problems.Errorf(problem.Position{File: o.Kubeconfig}, "%v", err)
		return keyset.Set{}
	}
	return l.remoteKeys(keyOrigin{o.Issuers[0], connection.Config.Host, string(connection.Config.CAData)}, fetch)
}

func (l *load) keysInFiles(paths []string) (set keyset.Set) {
	for _, path := range paths {
		if file, ok := l.Read(path, nil); ok {
			set = append(set, keyset.ParseFile(file.Path, file.Text, l.Problems)...)
		}
	}
	return set
}

func (l *load) discoveredKeys(origin keyOrigin, at problem.Position) keyset.Provider {
	fetch, err := keyset.ByDiscovery(origin.issuer, origin.url, origin.authority)
	if err != nil {
		l.Problems.Errorf(at, "issuer %s: %v", origin.issuer, err)
		return keyset.Set{}
	}
	return l.remoteKeys(origin, fetch)
}

func (l *load) remoteKeys(origin keyOrigin, fetch keyset.Fetch) *keyset.Remote {
	return &keyset.Remote{Store: remote.Pooled(l.Pool, origin, keyset.NewStore()), Fetch: fetch, Refresh: l.keyRefresh, MaxAge: l.keyMaxAge}
}
