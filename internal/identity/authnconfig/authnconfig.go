// Package authnconfig reads kube-apiserver's AuthenticationConfiguration.
//
// Upstream's loader knows no positions, so it serves only as the oracle of the tests.
package authnconfig

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
)

// maxIssuers is kube-apiserver's limit.
const maxIssuers = 64

// Config is what the file says.
type Config struct {
	// Issuers leaves out those that an error was reported about.
	Issuers []Issuer
	// Anonymous is nil if the file leaves that to the flag.
	Anonymous *Anonymous
}

// Anonymous says where a request needs no credential.
type Anonymous struct {
	Enabled bool
	// Paths, if there are any, are the only such places.
	Paths    []string
	Position problem.Position
}

// Parse reports all that is wrong with the file, and returns the rest.
func Parse(file string, text []byte, compiler *claims.Compiler, problems *problem.List) Config {
	p := &parser{compiler: compiler}
	defer func() { *problems = append(*problems, p.problems...) }()
	if root, ok := document.ParseOne(file, text, "AuthenticationConfiguration", &p.problems); ok {
		return p.configuration(root)
	}
	return Config{}
}

type parser struct {
	compiler            *claims.Compiler
	problems            problem.List
	urls, discoveryURLs seen
}

func (p *parser) configuration(root document.Value) (config Config) {
	const group = "apiserver.config.k8s.io/"
	header := root.Fields()
	oneOf(header, "apiVersion", group+"v1", group+"v1beta1", group+"v1alpha1")
	oneOf(header, "kind", "AuthenticationConfiguration")
	if len(p.problems) > 0 {
		return Config{}
	}
	f := root.Struct("apiVersion", "kind", "jwt", "anonymous")
	config.Anonymous = anonymous(f.Get("anonymous"))
	items := f.Get("jwt").Items()
	if len(items) > maxIssuers {
		f.Get("jwt").Errorf("jwt: there are %d issuers, and the limit is %d", len(items), maxIssuers)
		return config
	}
	for _, item := range items {
		before := len(p.problems)
		if issuer := p.issuer(item); len(p.problems[before:].Errors()) == 0 {
			config.Issuers = append(config.Issuers, issuer)
		}
	}
	return config
}

func anonymous(v document.Value) *Anonymous {
	if !v.Present() {
		return nil
	}
	f := v.Struct("enabled", "conditions")
	a := &Anonymous{Position: v.Position()}
	// Upstream reads YAML 1.1, in which "no" is false.
	if enabled := f.Get("enabled"); enabled.Present() && !document.Decode(enabled.Quietly(), &a.Enabled) {
		enabled.Errorf("enabled: expected true or false")
	}
	for _, item := range f.Get("conditions").Items() {
		a.Paths = append(a.Paths, text(item.Struct("path").Get("path")))
	}
	if len(a.Paths) > 0 && !a.Enabled {
		f.Get("conditions").Errorf(`conditions need "enabled: true"`)
	}
	return a
}

func oneOf(f document.Fields, key string, choices ...string) {
	if got := f.Get(key).RequiredText(); got != "" && !slices.Contains(choices, got) {
		f.Get(key).Errorf("%s: unknown value %q%s", key, got, problem.Suggest(got, choices))
	}
}

// text reads a string that Kubernetes would read as one too.
func text(v document.Value) string {
	s := v.Text()
	if s != "" && v.IsBoolToKubernetes() {
		v.Errorf("Kubernetes reads %s as true or false: put it in quotes", s)
	}
	return s
}

func requiredText(v document.Value) string {
	if v.RequiredText() == "" {
		return ""
	}
	return text(v)
}

// seen holds values that may be given only once.
type seen map[string]bool

func (s *seen) add(v document.Value, value string) {
	if value != "" && (*s)[value] {
		v.Errorf("%q is given twice", value)
	}
	if *s == nil {
		*s = seen{}
	}
	(*s)[value] = true
}
