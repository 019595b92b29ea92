package decide

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
)

// credentialRules say where a snapshot's credentials are.
type credentialRules struct {
	challenges []string
	// challenge is all of them, for WWW-Authenticate. badTokenChallenge also says that a bearer token was refused.
	challenge, badTokenChallenge string
	// removeHeaders and tokenHeaders are in lower case.
	removeHeaders, tokenHeaders, removeCookies []string
	removeSubprotocol                          bool
}

const bearerScheme = "Bearer"

func newCredentialRules(s *Snapshot) *credentialRules {
	rules := &credentialRules{
		challenges: slices.Clone(s.Challenges), removeCookies: slices.Clone(s.RemoveCookies), removeSubprotocol: s.RemoveTokenSubprotocol,
	}
	if len(rules.challenges) == 0 {
		rules.challenges = []string{bearerScheme}
	}
	rules.challenge, rules.badTokenChallenge = strings.Join(rules.challenges, ", "), withBearerParameters(rules.challenges, invalidToken)
	for _, name := range s.RemoveHeaders {
		rules.removeHeaders = append(rules.removeHeaders, strings.ToLower(name))
	}
	for _, name := range s.CredentialHeaders {
		rules.tokenHeaders = append(rules.tokenHeaders, strings.ToLower(name))
	}
	return rules
}

// invalidToken is from RFC 6750, section 3.1.
const invalidToken = `error="invalid_token"`

// withBearerParameters joins the challenges, and adds to Bearer's.
func withBearerParameters(challenges []string, parameter string) string {
	challenges = slices.Clone(challenges)
	for i, challenge := range challenges {
		if strings.EqualFold(challenge, bearerScheme) {
			challenges[i] += " " + parameter
		} else if strings.EqualFold(schemeOf(challenge), bearerScheme) {
			challenges[i] += ", " + parameter
		}
	}
	return strings.Join(challenges, ", ")
}

// challengeFor takes the headers of a caller who was not identified. By the error, an OAuth client knows to renew its token.
func (c *credentialRules) challengeFor(headers attributes.Headers) string {
	header, _ := headers.Get(credential.Authorization)
	if scheme, token, _ := strings.Cut(strings.TrimSpace(header), " "); strings.EqualFold(scheme, bearerScheme) && token != "" {
		return c.badTokenChallenge
	}
	return c.challenge
}

// isOther tells whether a request has one Authorization header, with no scheme in it that we read.
// It looks after each comma too, where a proxy may have joined a second line on.
func (c *credentialRules) isOther(headers attributes.Headers) bool {
	header, lines := headers.Get(credential.Authorization)
	for part := range strings.SplitSeq(header, ",") {
		scheme := schemeOf(part)
		if slices.ContainsFunc(c.challenges, func(challenge string) bool { return strings.EqualFold(schemeOf(challenge), scheme) }) {
			return false
		}
	}
	return lines == 1
}

func schemeOf(text string) string {
	for word := range strings.FieldsSeq(text) {
		return word
	}
	return ""
}

// withOurCredentials returns the request as the Authenticator is to see it.
func (e *evaluation) withOurCredentials() *attributes.Request {
	if !e.otherCredential {
		return &e.Request
	}
	request := e.Request
	request.Headers = slices.DeleteFunc(slices.Clone(request.Headers), func(h attributes.Header) bool { return h.Name == credential.Authorization })
	return &request
}

// hideCredentials adds the edits that the snapshot asks for.
func (e *evaluation) hideCredentials(set attributes.Headers, remove []string) (attributes.Headers, []string) {
	hide := func(names []string) {
		for _, name := range names {
			if name != credential.Authorization || !e.otherCredential {
				remove = append(remove, name)
			}
		}
	}
	hide(e.decider.credentials.removeHeaders)
	if e.keepsCredential {
		return set, remove
	}
	hide(e.decider.credentials.tokenHeaders)
	leave := func(name, rest string) {
		switch _, lines := set.Get(name); {
		case lines > 0 || slices.Contains(remove, name):
			// None of the client's header goes on anyway.
		case rest == "":
			remove = append(remove, name)
		default:
			set = append(set, attributes.Header{Name: name, Value: rest})
		}
	}
	if len(e.decider.credentials.removeCookies) > 0 {
		if rest, found := credential.WithoutCookies(e.Request.Headers, e.decider.credentials.removeCookies); found {
			leave(credential.Cookie, rest)
		}
	}
	if e.decider.credentials.removeSubprotocol {
		if rest, found := credential.WithoutSubprotocol(e.Request.Headers); found {
			leave(credential.Subprotocols, rest)
		}
	}
	return set, remove
}
