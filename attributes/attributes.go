// Package attributes describes a request in Kubernetes' terms, and reads HTTP
// requests with kube-apiserver's URL grammar.
package attributes

import (
	"net/netip"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Names that Kubernetes gives to callers.
const (
	// Anonymous is the user name of a caller without a credential.
	Anonymous = "system:anonymous"
	// AllUnauthenticated is the group of the anonymous user.
	AllUnauthenticated = "system:unauthenticated"
	// AllAuthenticated is the group of every other user.
	AllAuthenticated = "system:authenticated"
)

// User is who makes a request. Its slices and map may be shared between
// requests, so they must not be changed.
type User struct {
	Name   string
	UID    string
	Groups []string
	Extra  map[string][]string
	// Scopes are those of an OAuth token. Routes read them, and engines do not.
	Scopes []string
	// Expires is when the credential that names the user does, if ever. A stream that it admits ends then. Engines do not read it.
	Expires time.Time
}

// Attributes is the question put to an authorizer: may User do Verb to this
// resource, or to this path?
type Attributes struct {
	User User
	Verb string

	// ResourceRequest tells which applies: the fields from Namespace to
	// LabelSelector, or Path.
	ResourceRequest bool

	Namespace     string
	APIGroup      string
	APIVersion    string
	Resource      string
	Subresource   string
	Name          string
	FieldSelector []metav1.FieldSelectorRequirement
	LabelSelector []metav1.LabelSelectorRequirement

	// Path is the decoded URL path of a non-resource request.
	Path string

	// Properties are values that a route gives to the conditions of Grants and deny rules.
	Properties []Property

	// Listing tells that the question is whether to show an item of a list, so that its properties are yet to come.
	// A condition on them then counts as true in a Grant, and as false in a deny rule.
	Listing bool
	// Review tells that the question is an access review's, or a cluster's own, and not about a request for a backend.
	Review bool
	// WithoutTeams leaves out what teams have granted. It is for acting as someone beyond the team's own namespaces.
	WithoutTeams bool

	// Time and ClientAddress are for Grants and deny rules. The zero value of each means unknown:
	// a Grant that needs it then allows nothing, and a deny rule that needs it denies.
	Time          time.Time
	ClientAddress netip.Addr
}

// Property is a value of the request, such as a tool's argument, with its type.
type Property struct {
	Name string
	// JSON is a string, a number, true, false, null or a list of those. It is empty if the request lacks the value.
	JSON string
}
