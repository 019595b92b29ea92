package decide

import (
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

// IsScope tells whether text is a scope-token of RFC 6749, and so can stand in a challenge.
func IsScope(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' })
}

// requireScopes comes after the policy, so that nobody is asked to consent to what would be refused anyway.
func (e *evaluation) requireScopes() {
	missing := slices.IndexFunc(e.Plan.Scopes, func(scope string) bool { return !slices.Contains(e.User.Scopes, scope) })
	if missing < 0 || !e.Allowed() && !e.Filtered {
		return
	}
	if e.refuse(cause.InsufficientScope, "the token lacks the scope "+e.Plan.Scopes[missing]); e.User.Name == attributes.Anonymous {
		e.Status = http.StatusUnauthorized
	}
}

// challengeForScopes completes the challenge of a refusal on a route with scopes, as RFC 6750 has it in section 3.
func (e *evaluation) challengeForScopes() {
	if slices.ContainsFunc(e.Plan.Scopes, func(scope string) bool { return !IsScope(scope) }) {
		return
	}
	parameters, rules := `scope="`+strings.Join(e.Plan.Scopes, " ")+`"`, e.decider.credentials
	switch {
	case e.Status == http.StatusForbidden:
		parameters = `error="insufficient_scope", ` + parameters
	case e.challenge == rules.badTokenChallenge:
		parameters = invalidToken + ", " + parameters
	}
	e.challenge = withBearerParameters(rules.challenges, parameters)
}
