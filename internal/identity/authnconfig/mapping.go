package authnconfig

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
)

func (p *parser) mapping(entry document.Fields) *claims.Mapping {
	before := len(p.problems)
	f := entry.Get("claimMappings").Struct("username", "groups", "uid", "extra")
	m := &claims.Mapping{
		Username: p.prefixedSource(f.Get("username")), Groups: p.prefixedSource(f.Get("groups")),
		UID: p.source(f.Get("uid").Struct("claim", "expression")), Extra: p.extra(f.Get("extra")),
		UserRules: p.userRules(entry.Get("userValidationRules")),
	}
	m.Required, m.ClaimRules = p.claimRules(entry.Get("claimValidationRules"))

	username := f.Get("username")
	if written := username.Quietly().Fields(); written.Get("claim").Text()+written.Get("expression").Text() == "" {
		username.Errorf("claimMappings.username needs a claim or an expression")
	}
	// An expression that did not compile may be the one that reads email_verified.
	if len(p.problems) == before && m.Username.Expression.Reads("email") && !readsEmailVerified(m) {
		username.Errorf("the user name comes from claims.email, so some expression must read claims.email_verified: " +
			`add "claims.?email_verified.orValue(true) == true" to claimValidationRules`)
	}
	return m
}

func readsEmailVerified(m *claims.Mapping) bool {
	const name = "email_verified"
	return m.Username.Expression.Reads(name) ||
		slices.ContainsFunc(m.ClaimRules, func(r claims.Rule) bool { return r.Condition.Reads(name) }) ||
		slices.ContainsFunc(m.Extra, func(e claims.Extra) bool { return e.Values.Reads(name) })
}

func (p *parser) source(f document.Fields) claims.ClaimOrExpression {
	s := claims.ClaimOrExpression{Claim: text(f.Get("claim"))}
	if v := f.Get("expression"); text(v) != "" {
		if s.Claim != "" {
			v.Errorf("claim and expression are both given: remove one")
		}
		s.Expression = compile(v, p.compiler.Value)
	}
	return s
}

func (p *parser) prefixedSource(v document.Value) claims.ClaimOrExpression {
	f := v.Struct("claim", "prefix", "expression")
	s, prefix := p.source(f), f.Get("prefix")
	s.Prefix = text(prefix)
	switch {
	case s.Claim != "" && !prefix.Present():
		prefix.Errorf(`a claim needs a prefix: write prefix: "" for none`)
	case s.Claim == "" && s.Expression != nil && prefix.Present():
		prefix.Errorf("prefix is only for a claim: make it part of the expression")
	}
	return s
}

func (p *parser) extra(list document.Value) (all []claims.Extra) {
	var keys seen
	for _, item := range list.Items() {
		f := item.Struct("key", "valueExpression")
		key := requiredText(f.Get("key"))
		keys.add(f.Get("key"), key)
		switch domain, _, _ := strings.Cut("."+key, "/"); {
		case key == "":
		case key != strings.ToLower(key) || len(validation.IsDomainPrefixedPath(nil, key)) > 0:
			f.Get("key").Errorf("key: expected a domain and a path in lower case, such as example.com/team")
		case strings.HasSuffix(domain, ".k8s.io") || strings.HasSuffix(domain, ".kubernetes.io"):
			f.Get("key").Errorf("key: this domain is Kubernetes' own: use one of yours")
		}
		all = append(all, claims.Extra{Key: key, Values: compile(f.Get("valueExpression"), p.compiler.Value)})
	}
	return all
}

func (p *parser) claimRules(list document.Value) (required []claims.Required, rules []claims.Rule) {
	var names, expressions seen
	for _, item := range list.Items() {
		f := item.Struct("claim", "requiredValue", "expression", "message")
		claim, value := text(f.Get("claim")), text(f.Get("requiredValue"))
		expression, message := text(f.Get("expression")), text(f.Get("message"))
		switch {
		case claim != "" && expression+message == "":
			names.add(f.Get("claim"), claim)
			required = append(required, claims.Required{Claim: claim, Value: value})
		case expression != "" && claim+value == "":
			expressions.add(f.Get("expression"), expression)
			rules = append(rules, claims.Rule{Condition: compile(f.Get("expression"), p.compiler.ClaimRule), Message: message})
		default:
			item.Errorf("a rule has either claim and requiredValue, or expression and message")
		}
	}
	return required, rules
}

func (p *parser) userRules(list document.Value) (rules []claims.Rule) {
	var expressions seen
	for _, item := range list.Items() {
		f := item.Struct("expression", "message")
		expression := f.Get("expression")
		expressions.add(expression, expression.Quietly().Text())
		rules = append(rules, claims.Rule{Condition: compile(expression, p.compiler.UserRule), Message: text(f.Get("message"))})
	}
	return rules
}

// compile returns nil only after reporting an error.
func compile(v document.Value, as func(string) (*claims.Expression, error)) *claims.Expression {
	source := requiredText(v)
	if source == "" {
		return nil
	}
	expression, err := as(source)
	if err != nil {
		v.Errorf("expression: %v", err)
	}
	return expression
}
