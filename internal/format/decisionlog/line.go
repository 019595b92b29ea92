// Package decisionlog defines the decision log: one Line of JSON for each
// decision. The server writes that type, and the tools read it back.
// A Line can also be written as, and read from, a Kubernetes audit Event.
package decisionlog

import (
	"net/http"
	"net/netip"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"encoding/json"
	"maps"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
)

// Check is one question, as a line holds it.
type Check struct {
	ResourceAttributes    *authorizationv1.ResourceAttributes    `json:"resourceAttributes,omitempty"`
	NonResourceAttributes *authorizationv1.NonResourceAttributes `json:"nonResourceAttributes,omitempty"`
	// Declared is nil unless the check has properties.
	*Declared
}

// Declared are a check's properties.
type Declared struct {
	Present map[string]json.RawMessage `json:"properties,omitempty"`
	Absent  []string                   `json:"absentProperties,omitempty"`
}

func declaredOf(properties []attributes.Property) *Declared {
	if len(properties) == 0 {
		return nil
	}
	d := &Declared{Present: map[string]json.RawMessage{}}
	for _, p := range properties {
		if p.JSON == "" {
			d.Absent = append(d.Absent, p.Name)
		} else {
			d.Present[p.Name] = json.RawMessage(p.JSON)
		}
	}
	return d
}

func (d *Declared) properties() (all []attributes.Property) {
	if d == nil {
		return nil
	}
	for _, name := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(d.Absent), maps.Keys(d.Present)))) {
		all = append(all, attributes.Property{Name: name, JSON: string(d.Present[name])})
	}
	return all
}

// CheckOf is the inverse of Check.Attributes.
func CheckOf(a *attributes.Attributes) Check {
	spec := sar.Spec(a)
	return Check{spec.ResourceAttributes, spec.NonResourceAttributes, declaredOf(a.Properties)}
}

// ChecksOf is the inverse of Questions.
func ChecksOf(questions []attributes.Attributes) []Check {
	checks := make([]Check, len(questions))
	for i := range questions {
		checks[i] = CheckOf(&questions[i])
	}
	return checks
}

// Attributes returns the question, as asked by user.
func (c Check) Attributes(user attributes.User) attributes.Attributes {
	a, _ := sar.Attributes(&authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: c.ResourceAttributes, NonResourceAttributes: c.NonResourceAttributes})
	if a.User, a.Properties = user, c.properties(); a.ResourceRequest {
		a.APIVersion = c.ResourceAttributes.Version // A review would make an empty one "*".
	}
	return a
}

// Identity is a user, as a line holds it.
type Identity struct {
	Name   string              `json:"user"`
	Groups []string            `json:"groups"`
	UID    string              `json:"uid,omitempty"`
	Extra  map[string][]string `json:"extra,omitempty"`
}

// IdentityOf is the inverse of Identity.User.
func IdentityOf(user *attributes.User) Identity {
	return Identity{Name: user.Name, Groups: user.Groups, UID: user.UID, Extra: user.Extra}
}

// User converts the identity.
func (i *Identity) User() attributes.User {
	return attributes.User{Name: i.Name, Groups: i.Groups, UID: i.UID, Extra: i.Extra}
}

// Source is the piece of policy that decided.
type Source struct {
	Object string `json:"object"`
	// Place is nil for an object that came from no file.
	*Place
	// Team is empty for the platform's own policy.
	Team string `json:"team,omitempty"`
}

// Place is where an object is written.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// TimeLayout is that of a line's Time, which is in UTC.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

// Line is one decision. Its fields are released: add to them, and change none.
// A new field that holds text also needs its place in fit, and any new field in telemetry's appendPlain and in an event.
type Line struct {
	Time      string `json:"time"`
	ID        string `json:"id"`
	RequestID string `json:"requestID"`
	Method    string `json:"method"`
	Host      string `json:"host"`
	Path      string `json:"path"`
	// ClientAddress is left out where it is unknown.
	ClientAddress netip.Addr `json:"clientAddress,omitzero"`
	UserAgent     string     `json:"userAgent,omitempty"`
	Identity
	// Scopes are those of the caller's OAuth token.
	Scopes       []string  `json:"scopes,omitempty"`
	Impersonator *Identity `json:"impersonator,omitempty"`
	Review       string    `json:"review,omitempty"`
	// Reviewer is set, though perhaps empty, whenever Review is.
	Reviewer *string `json:"reviewer,omitempty"`
	// Check is the first that was refused, else the request's first. Checks are all of them, if there are several
	// or if a constrained impersonation was refused.
	Check
	Checks              []Check             `json:"checks,omitempty"`
	Alternatives        int                 `json:"alternatives,omitempty"`
	ImpersonationChecks []Check             `json:"impersonationChecks,omitempty"`
	Route               string              `json:"route,omitempty"`
	Values              map[string][]string `json:"values,omitempty"`
	// Truncated tells that some of the above was cut short, so it is not the request that was decided.
	Truncated bool `json:"truncated,omitempty"`

	DryRun bool `json:"dryRun,omitempty"`
	// Filtered tells that the request passed though it is not Allowed, and got a part of a list.
	Filtered bool `json:"filtered,omitempty"`
	Allowed  bool `json:"allowed"`
	Status   int  `json:"status"`
	// Cause is set for a refusal that is no engine's answer.
	Cause  cause.Cause `json:"cause,omitempty"`
	Engine string      `json:"engine"`
	Reason string      `json:"reason"`
	Detail string      `json:"detail,omitempty"`
	Source *Source     `json:"source,omitempty"`
	Error  string      `json:"error,omitempty"`
	// UpToGrant is set if there are Checks or ImpersonationChecks, since Engine and Detail speak of only one. It tells
	// whether a Grant had a part in any. Older servers did not write it.
	UpToGrant *bool `json:"upToGrant,omitempty"`
	// StreamEnds is when the proxy was told to end a stream, in the layout of Time.
	StreamEnds string `json:"streamEnds,omitempty"`
	// EndsStream is the ID of the decision that admitted a stream, if this one ends it.
	EndsStream string `json:"endsStream,omitempty"`
	Revision   string `json:"revision"`
	// Batch has more decisions of the same AuthZEN call. Gather fills it, and a Reader yields each as a line of its own.
	Batch []Batched `json:"batch,omitempty"`

	// Cluster is set if the line was read from a Kubernetes API server's audit log.
	Cluster *ClusterFacts `json:"-"`
}

// whole is false for a decision whose answer was edited away, as by a filter. It would pass for another answer, or for none.
func (l *Line) whole() bool {
	return l.Allowed == (l.Status == http.StatusOK) && (l.Status != 0 || l.ID == "" || l.Method == "")
}

// User is the Identity's, with the scopes.
func (l *Line) User() attributes.User {
	user := l.Identity.User()
	user.Scopes = l.Scopes
	return user
}

// Questions returns all checks of the request, which may be none.
func (l *Line) Questions() []attributes.Attributes {
	checks := l.Checks
	if len(checks) == 0 && (l.ResourceAttributes != nil || l.NonResourceAttributes != nil) {
		checks = []Check{l.Check}
	}
	return Questions(checks, l.User())
}

// Questions returns the checks, as asked by user.
func Questions(checks []Check, user attributes.User) []attributes.Attributes {
	questions := make([]attributes.Attributes, len(checks))
	for i, check := range checks {
		questions[i] = check.Attributes(user)
	}
	return questions
}

// RefusedImpersonation tells that the request got no further than asking to act as another.
func (l *Line) RefusedImpersonation() bool {
	return len(l.ImpersonationChecks) > 0 && l.Impersonator == nil
}

// WasUpToGrant tells that the line shows a Grant to have allowed a check, or to have lapsed for one.
func (l *Line) WasUpToGrant() bool {
	return l.UpToGrant != nil && *l.UpToGrant || l.Engine == inspect.GrantEngine || strings.HasPrefix(l.Detail, inspect.GrantEngine+" ") ||
		l.Cluster != nil && strings.HasPrefix(l.Reason, "allowed by Grant ") // A cluster that has us as its webhook records only our reason.
}

// Undecided tells that an API server answered the request without a verdict of its authorizer.
func (l *Line) Undecided() bool { return l.Cluster != nil && l.Cluster.Undecided }

// inferCause gives a line that was written without a Cause those that the tools go by.
func (l *Line) inferCause() {
	switch {
	case l.Cause != "" || l.Status != http.StatusForbidden || l.Engine != "" || l.Cluster != nil:
	case strings.HasPrefix(l.Reason, "no route matches"):
		l.Cause = cause.NoRoute
	case strings.HasPrefix(l.Reason, "Impersonate-* headers cannot be used"):
		l.Cause = cause.ImpersonationBarred
	}
}
