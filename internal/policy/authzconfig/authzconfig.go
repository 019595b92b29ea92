// Package authzconfig reads kube-apiserver's AuthorizationConfiguration.
//
// Upstream's loader knows no positions and reads files behind our back, so it
// serves only as the oracle of the tests.
package authzconfig

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
)

// Kubernetes' types of authorizer, which are the authorization modes too.
const (
	TypeNode        = "Node"
	TypeRBAC        = "RBAC"
	TypeABAC        = "ABAC"
	TypeWebhook     = "Webhook"
	TypeAlwaysAllow = "AlwaysAllow"
	TypeAlwaysDeny  = "AlwaysDeny"
)

// Authorizer is one link of the chain.
type Authorizer struct {
	Type, Name string
	Position   problem.Position
	// Webhook is set for TypeWebhook alone.
	Webhook *Webhook
}

// Parse returns the authorizers in order, each of one of the known types. It leaves out those
// that it reported an error about, so that the caller can go on to check the others' files.
func Parse(file string, text []byte, known []string, compiler *condition.Compiler, problems *problem.List) []Authorizer {
	p := &parser{known: known, compiler: compiler}
	defer func() { *problems = append(*problems, p.problems...) }()
	if root, ok := document.ParseOne(file, text, "AuthorizationConfiguration", &p.problems); ok {
		return p.configuration(root)
	}
	return nil
}

type parser struct {
	known    []string
	compiler *condition.Compiler
	problems problem.List
	// types and names are those seen so far.
	types, names []string
}

func (p *parser) configuration(root document.Value) []Authorizer {
	const group = "apiserver.config.k8s.io/"
	header := root.Fields()
	oneOf(header.Get("apiVersion"), "apiVersion", group+"v1", group+"v1beta1", group+"v1alpha1")
	oneOf(header.Get("kind"), "kind", "AuthorizationConfiguration")
	if len(p.problems) > 0 {
		return nil
	}
	list := root.Struct("apiVersion", "kind", "authorizers").Get("authorizers")
	if list.Empty() {
		list.Errorf("authorizers: at least one is required")
	}
	var authorizers []Authorizer
	for _, item := range list.Items() {
		before := len(p.problems)
		if a := p.authorizer(item); len(p.problems[before:].Errors()) == 0 {
			authorizers = append(authorizers, a)
		}
	}
	return authorizers
}

func (p *parser) authorizer(item document.Value) Authorizer {
	if name := item.Quietly().Fields().Get("name").Text(); name != "" {
		item = item.About("authorizer " + name)
	}
	f := item.Struct("type", "name", "webhook")
	a := Authorizer{Type: oneOf(f.Get("type"), "type", p.known...), Name: f.Get("name").RequiredText(), Position: item.Position()}
	if a.Type != "" && a.Type != TypeWebhook && slices.Contains(p.types, a.Type) {
		f.Get("type").Errorf("%s is given twice: only Webhook may be", a.Type)
	}
	switch {
	case a.Name == "":
	case f.Get("name").IsBoolToKubernetes():
		f.Get("name").Errorf("name: Kubernetes reads this word as true or false: put it in quotes")
	case slices.Contains(p.names, a.Name):
		f.Get("name").Errorf("the name is used twice")
	case len(validation.IsDNS1123Subdomain(a.Name)) > 0:
		f.Get("name").Errorf(`name: expected lower-case letters, digits, "-" and ".", as in a DNS name`)
	}
	p.types, p.names = append(p.types, a.Type), append(p.names, a.Name)

	switch webhook := f.Get("webhook"); {
	case a.Type == TypeWebhook && webhook.Present():
		a.Webhook = p.webhook(webhook)
	case a.Type == TypeWebhook:
		webhook.Errorf("webhook is required")
	case a.Type != "" && webhook.Present():
		webhook.Errorf("webhook is only for type Webhook")
	}
	return a
}

// oneOf reads a required choice. It returns "" after reporting an error.
func oneOf(v document.Value, key string, choices ...string) string {
	text := v.RequiredText()
	if text == "" || slices.Contains(choices, text) {
		return text
	}
	v.Errorf("%s: unknown value %q%s", key, text, problem.Suggest(text, choices))
	return ""
}
