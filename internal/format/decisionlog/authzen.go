package decisionlog

import (
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// The Review of a line about a call to the AuthZEN API.
const (
	// AuthZENCall is for one that was refused as a whole.
	AuthZENCall           = "AuthZEN"
	AuthZENEvaluation     = "AuthZENEvaluation"
	AuthZENSubjectSearch  = "AuthZENSubjectSearch"
	AuthZENResourceSearch = "AuthZENResourceSearch"
	AuthZENActionSearch   = "AuthZENActionSearch"
)

// The Values of an evaluation of a route: the method, host and path that it asked about, and the route's name.
const (
	AskedRequest = "request"
	AskedRoute   = "route"
)

// ReviewOfOthers is what a caller needs in order to ask about any user.
func ReviewOfOthers() attributes.Attributes {
	return attributes.Attributes{ResourceRequest: true, Verb: "create", APIGroup: authorizationv1.GroupName, APIVersion: "v1", Resource: "subjectaccessreviews"}
}

// Call returns what the caller of a review did, as a question to the policy.
func (l *Line) Call() (attributes.Attributes, error) {
	if strings.HasPrefix(l.Review, AuthZENCall) && l.Reviewer != nil && *l.Reviewer != "" {
		return ReviewOfOthers(), nil
	}
	return attributes.Parse(l.Method, l.Path)
}
