package tokenreview

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/jwt"
	"github.com/kube-extauthz/kube-extauthz/internal/identity/tokencache"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

const (
	group = "authentication.k8s.io/"
	kind  = "TokenReview"
)

// review is a TokenReview, which is the same in both versions.
type review struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Token     string   `json:"token"`
		Audiences []string `json:"audiences,omitempty"`
	} `json:"spec"`
	Status *status `json:"status,omitempty"`
}

type status struct {
	Authenticated bool     `json:"authenticated"`
	Audiences     []string `json:"audiences"`
	Error         string   `json:"error"`
	User          struct {
		Name   string              `json:"username"`
		UID    string              `json:"uid"`
		Groups []string            `json:"groups"`
		Extra  map[string][]string `json:"extra"`
	} `json:"user"`
}

// form is how reviews are asked for.
type form struct {
	apiVersion string
	audiences  []string
}

func (f form) encode(token string) ([]byte, error) {
	r := review{APIVersion: f.apiVersion, Kind: kind}
	r.Spec.Token, r.Spec.Audiences = token, f.audiences
	return json.Marshal(&r)
}

func (f form) decode(body []byte, token string) (tokencache.Verdict, error) {
	r := review{APIVersion: f.apiVersion, Kind: kind}
	if json.Unmarshal(body, &r) != nil || r.APIVersion != f.apiVersion || r.Kind != kind || r.Status == nil {
		return tokencache.Verdict{}, fmt.Errorf("the answer is not a %s of %s with a status", kind, f.apiVersion)
	}
	switch s := r.Status; {
	case !s.Authenticated && s.Error != "":
		return tokencache.Verdict{Refusal: fmt.Errorf("TokenReview refused the token: %.200s", redact(s.Error, token)), Doubtful: true}, nil
	case !s.Authenticated:
		return tokencache.Verdict{Refusal: errors.New("TokenReview refused the token")}, nil
	case s.User.Name == "":
		return tokencache.Verdict{Refusal: errors.New("TokenReview named no user")}, nil
	// An answer without audiences means that the token is for the API server, and not for us.
	case len(f.audiences) > 0 && !slices.ContainsFunc(s.Audiences, func(a string) bool { return slices.Contains(f.audiences, a) }):
		return tokencache.Verdict{Refusal: fmt.Errorf("TokenReview confirmed none of the audiences %q", f.audiences)}, nil
	}
	named := &r.Status.User
	user := builtin.Authenticated(attributes.User{Name: named.Name, UID: named.UID, Groups: named.Groups, Extra: named.Extra})
	// The claim is not verified, but it can only shorten the time.
	set, _ := jwt.UnverifiedClaims(token)
	user.Expires, _ = jwt.Expiry(set) //nolint:errcheck // An opaque token tells no expiry.
	return tokencache.Verdict{User: user}, nil
}

// redact takes a token out of a message, and each part of a JWT.
func redact(message, token string) string {
	const mark = "[token]"
	pairs := []string{token, mark}
	for _, part := range strings.SplitN(token, ".", 3) {
		if part != "" {
			pairs = append(pairs, part, mark)
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}
