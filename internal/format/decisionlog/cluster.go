package decisionlog

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
)

// ClusterFacts is what only an API server's event says about a request.
type ClusterFacts struct {
	// Logged is when the event was written. For a watch that can be long after the line's Time.
	Logged string
	// Undecided is set for a bad credential, a refused impersonation, a throttled request and a failed authorizer.
	Undecided bool
	// Delegated is set if the request was a SubjectAccessReview, by which another server, such as a kubelet,
	// asks about a request of its own. Asked is that question, if the event has the request's body.
	Delegated bool
	Asked     *attributes.Attributes
}

// fillFromCluster takes the answer from the annotation. The status may be that of admission or of storage, which come later.
func (e *event) fillFromCluster(l *Line) bool {
	l.Cluster = &ClusterFacts{Logged: e.StageTime}
	l.Method = methodOf(e.Verb)
	l.Check = e.check(l.Method, l.Path)
	switch cmp.Or(e.Annotations.Decision, e.Annotations.ElasticDecision) {
	case decisionAllow:
		l.Allowed, l.Status = true, http.StatusOK
	case decisionForbid:
		l.Status = http.StatusForbidden
	default:
		l.Cluster.Undecided, l.Status = true, cmp.Or(e.ResponseStatus.Code, http.StatusInternalServerError)
		l.Allowed, l.Reason = l.Status == http.StatusOK, cmp.Or(l.Reason, "the event has no decision of the authorizer")
	}
	if l.Impersonator != nil {
		l.ImpersonationChecks = e.impersonationChecks(l)
	}
	if r := l.ResourceAttributes; r != nil && l.Allowed {
		l.Cluster.Delegated = r.Group == authorizationv1.GroupName && (r.Resource == "subjectaccessreviews" || r.Resource == "localsubjectaccessreviews")
		// An update or a server-side apply that made the object was also checked as its creation.
		if e.ResponseStatus.Code == http.StatusCreated && (r.Verb == "update" || r.Verb == "patch") {
			creation := *r
			creation.Verb = "create"
			l.Checks = []Check{l.Check, {ResourceAttributes: &creation}}
		}
	}
	return e.RequestURI != ""
}

// methodOf returns a method that has the verb. An event does not record the real one.
func methodOf(verb string) string {
	switch verb {
	case "get", "list", "watch", "proxy":
		return http.MethodGet
	case "create":
		return http.MethodPost
	case "update":
		return http.MethodPut
	case "deletecollection":
		return http.MethodDelete
	case "":
		return http.MethodOptions
	}
	return strings.ToUpper(verb)
}

// check is the question as the authorizer saw it. That is in the URL: objectRef lacks the
// selectors, and later takes a name and a namespace from the request's body.
func (e *event) check(method, path string) Check {
	if a, err := attributes.Parse(method, e.RequestURI); err == nil {
		a.Verb = e.Verb
		return CheckOf(&a)
	}
	// An API server takes some URLs that we would refuse as ambiguous.
	if e.ObjectRef == nil {
		decoded, _ := url.PathUnescape(path) // The server has decoded it before.
		return Check{NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: e.Verb, Path: cmp.Or(decoded, path)}}
	}
	r := e.ObjectRef.attributes(e.Verb)
	if r.Verb == "create" && r.Subresource == "" {
		r.Name = ""
	}
	return Check{ResourceAttributes: r}
}

// impersonationChecks returns the least that the caller must have been allowed. The
// event does not tell the groups that the caller named from those that the server added.
func (e *event) impersonationChecks(l *Line) []Check {
	mode, _ := impersonate.ModeOf(e.AuthenticationMetadata.ImpersonationConstraint)
	wanted := l.User()
	for _, count := range []int{0, max(len(l.Groups)-1, 0), len(l.Groups)} {
		if wanted.Groups = l.Groups[:count]; slices.Equal(builtin.Impersonated(wanted).Groups, l.Groups) {
			break
		}
	}
	if mode == impersonate.AssociatedNode || mode == impersonate.ArbitraryNode {
		wanted.Groups = nil
	}
	ways := impersonate.Ways(impersonate.ConstrainedSince, l.Impersonator.User(), wanted)
	if i := slices.IndexFunc(ways, func(w impersonate.Way) bool { return w.Mode == mode }); i >= 0 && mode != "" {
		return ChecksOf(append(ways[i].On(l.Questions()), ways[i].Checks()...))
	}
	return ChecksOf(ways[len(ways)-1].Checks())
}
