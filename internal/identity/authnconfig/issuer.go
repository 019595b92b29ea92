package authnconfig

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/util/cert"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
)

// Issuer is one entry under "jwt".
type Issuer struct {
	URL, DiscoveryURL string
	// CertificateAuthority is PEM. Empty means the system's roots.
	CertificateAuthority string
	Audiences            []string
	Mapping              *claims.Mapping
	// Written is the whole entry on one line, the same however the file lays it out.
	Written  string
	Position problem.Position
}

func (p *parser) issuer(item document.Value) Issuer {
	entry := item.Struct("issuer", "claimValidationRules", "claimMappings", "userValidationRules")
	f := entry.Get("issuer").Struct("url", "discoveryURL", "certificateAuthority", "audiences", "audienceMatchPolicy", "egressSelectorType")
	issuer := Issuer{
		URL: requiredText(f.Get("url")), DiscoveryURL: text(f.Get("discoveryURL")), CertificateAuthority: text(f.Get("certificateAuthority")),
		Audiences: audiences(f), Mapping: p.mapping(entry), Written: oneLine(item.Quietly()), Position: item.Position(),
	}
	checkURL(f, "url", issuer.URL, &p.urls)
	checkURL(f, "discoveryURL", issuer.DiscoveryURL, &p.discoveryURLs)
	if issuer.URL != "" && strings.TrimRight(issuer.URL, "/") == strings.TrimRight(issuer.DiscoveryURL, "/") {
		f.Get("discoveryURL").Errorf("discoveryURL is the same as url: remove it, or give the whole URL of the discovery document")
	}
	if authority := issuer.CertificateAuthority; authority != "" {
		if _, err := cert.NewPoolFromBytes([]byte(authority)); err != nil {
			f.Get("certificateAuthority").Errorf("certificateAuthority: expected the PEM certificates themselves, not a path and not in base64")
		}
	}
	if egress := f.Get("egressSelectorType"); text(egress) != "" {
		egress.Errorf("egressSelectorType is not supported: remove it, and set HTTPS_PROXY if the issuer is behind a proxy")
	}
	return issuer
}

// oneLine gives certificates by their hash, as they are long.
func oneLine(v document.Value) string {
	var parts []string
	if v.IsMapping() {
		for _, field := range v.Fields().All {
			text := oneLine(field.Value)
			if field.Name == "certificateAuthority" {
				text = fmt.Sprintf("sha256:%.8x", sha256.Sum256([]byte(text)))
			}
			parts = append(parts, field.Name+": "+text)
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ", ") + "}"
	}
	for _, item := range v.Items() {
		parts = append(parts, oneLine(item))
	}
	if parts != nil {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return strconv.Quote(v.FreeText())
}

func checkURL(f document.Fields, key, value string, earlier *seen) {
	if value == "" {
		return
	}
	if err := CheckURL(value); err != nil {
		f.Get(key).Errorf("%s: %v", key, err)
	} else {
		earlier.add(f.Get(key), value)
	}
}

// CheckURL tells whether keys may be discovered at a URL. The error does not
// quote it, since it may hold a password.
func CheckURL(text string) error {
	switch u, err := url.Parse(text); {
	case err != nil || u.Scheme != "https":
		return errors.New("expected a URL that starts with https://")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return errors.New("expected a URL without a user, a query or a fragment")
	}
	return nil
}

func audiences(f document.Fields) []string {
	list := f.Get("audiences")
	if list.Empty() {
		list.Errorf("audiences: at least one is required")
	}
	var all []string
	var given seen
	for _, item := range list.Items() {
		all = append(all, requiredText(item))
		given.add(item, all[len(all)-1])
	}
	switch policy := f.Get("audienceMatchPolicy"); text(policy) {
	case "MatchAny":
	case "":
		if len(all) > 1 {
			list.Errorf(`several audiences need "audienceMatchPolicy: MatchAny"`)
		}
	default:
		policy.Errorf("audienceMatchPolicy: the only value is MatchAny")
	}
	return all
}
