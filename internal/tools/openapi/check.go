package openapi

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// check is one entry of a route's require. Its namespace and name are placeholders, or empty.
type check struct{ verb, resource, subresource, namespace, name string }

// fullResource is the resource as a role lists it.
func (c check) fullResource() string { return strings.TrimSuffix(c.resource+"/"+c.subresource, "/") }

// namer finds the resource in a path.
type namer struct {
	namespaceParameters []string
	wholePaths          bool
	// scope is what comes before the namespace, as "/tenants", if that is the same in all paths.
	scope path
}

// newNamer reports at paths a namespace parameter that no operation has.
func newNamer(options Options, operations []operation, paths document.Value) namer {
	n := namer{wholePaths: options.WholePaths}
	for _, name := range options.NamespaceParameters {
		if name == "" {
			continue
		}
		n.namespaceParameters = append(n.namespaceParameters, name)
		if !slices.ContainsFunc(operations, func(o operation) bool { return slices.Contains(o.path, segment{kind: variable, text: name}) }) {
			paths.Errorf("no path has the parameter {%s} as a whole segment", escape(name))
		}
	}
	found := false
	for _, o := range operations {
		p := withoutVersion(o.path)
		switch i := n.namespaceIn(p); {
		case i < 0:
		case !found:
			found, n.scope = true, p[:i]
		case n.scope.compare(p[:i]) != 0:
			n.scope = nil
		}
	}
	return n
}

// namespaceIn takes the outermost of several. With {user} of "/orgs/{org}/members/{user}",
// a grant in a user's own namespace would let them join any organization.
func (n namer) namespaceIn(p path) int { return slices.IndexFunc(p, n.isNamespace) }

func (n namer) isNamespace(s segment) bool {
	return s.kind == variable && slices.Contains(n.namespaceParameters, s.text)
}

// warnOfNesting reports, once for each pair, a namespace parameter that lies within another parameter.
func (n namer) warnOfNesting(operations []operation) {
	warned := map[string]bool{}
	for _, o := range operations {
		at := n.namespaceIn(o.path)
		for i, s := range o.path {
			var message string
			switch {
			case i < at && s.kind != literal:
				message = fmt.Sprintf("the namespace {%s} comes after {%s}, so a grant in one namespace holds for every {%[2]s}", escape(o.path[at].text), escape(s.text))
			case at < 0 && s.kind == custom && slices.Contains(n.namespaceParameters, s.text):
				// Such a method may hand the tenant over, or undelete it.
				o.at.Warnf("%s is a custom method of the namespace itself, so it needs a cluster-wide grant: add a namespace to its route to accept a RoleBinding", &o)
			case i > at && n.isNamespace(s):
				message = fmt.Sprintf("where a path has both {%s} and {%s}, the first is the namespace", escape(o.path[at].text), escape(s.text))
			}
			if message != "" && !warned[message] {
				warned[message] = true
				o.at.Warnf("%s: %s", &o, message)
			}
		}
	}
}

var versionPrefix = regexp.MustCompile(`^(api|v[0-9]+(\.[0-9]+)?((alpha|beta)[0-9]*)?)$`)

// withoutVersion drops a prefix such as "/api/v1": as in Kubernetes, a grant holds for every version.
func withoutVersion(p path) path {
	for len(p) > 1 && p[0].kind == literal && versionPrefix.MatchString(p[0].text) {
		p = p[1:]
	}
	return p
}

// check keeps every other literal, so that a grant for "/users" does not open
// "/admin/users". The pattern is that of the operation's route.
func (n namer) check(o *operation, pattern []string) check {
	p := withoutVersion(o.path)
	pattern = pattern[len(pattern)-len(p):]
	var c check
	start, at := 0, n.namespaceIn(p)
	if at >= 0 {
		c.namespace = pattern[at]
		if at == len(p)-1 && !slices.ContainsFunc(p[:at], func(s segment) bool { return s.kind != literal }) {
			// The tenant itself, which like a Namespace lies within its own scope.
			c.name = c.namespace
		} else if at < len(p)-1 && !n.wholePaths {
			start = len(n.scope)
		}
	}

	var literals []string
	single := c.name != ""
	for i := start; i < len(p); i++ {
		if n.wholePaths && p[i].kind != literal {
			literals = append(literals, "-")
		}
		switch {
		case p[i].kind == literal:
			literals = append(literals, pattern[i])
		case i == at:
		case !single && p[i].kind != mixed:
			c.name, single = pattern[i], true
		default:
			single = true
		}
	}
	c.resource = "root"
	if len(literals) > 0 {
		c.resource, c.subresource = literals[0], strings.Join(literals[1:], "/")
	}
	// As a subresource, a custom method stays under the deny rules for its resource, and a GET of it stays a read.
	c.subresource = strings.Trim(c.subresource+"/"+p.method(), "/")
	c.verb = cmp.Or(target.ResourceVerb(strings.Replace(o.method, "QUERY", "GET", 1), single), strings.ToLower(o.method))
	return c
}
