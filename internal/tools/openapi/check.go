package openapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// check is one entry of a route's require. Its namespace and name are placeholders, or empty.
type check struct{ verb, resource, subresource, namespace, name string }

// namer finds the resource in a path.
type namer struct {
	namespaceParameter string
	found              bool
	// scope is what comes before the namespace, as "/tenants", if that is the same in all paths.
	scope path
}

func newNamer(namespaceParameter string, operations []operation) namer {
	n := namer{namespaceParameter: namespaceParameter}
	for _, o := range operations {
		p := withoutVersion(o.path)
		switch i := n.namespaceIn(p); {
		case i < 0:
		case !n.found:
			n.found, n.scope = true, p[:i]
		case n.scope.compare(p[:i]) != 0:
			n.scope = nil
		}
	}
	return n
}

func (n namer) namespaceIn(p path) int {
	return slices.Index(p, segment{variable, n.namespaceParameter})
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
		} else if at < len(p)-1 {
			start = len(n.scope)
		}
	}

	var literals []string
	single := c.name != ""
	for i := start; i < len(p); i++ {
		switch {
		case p[i].kind == literal:
			literals = append(literals, pattern[i])
		case i == at:
		case !single && p[i].kind == variable:
			c.name, single = pattern[i], true
		default:
			single = true
		}
	}
	c.resource = "root"
	if len(literals) > 0 {
		c.resource, c.subresource = literals[0], strings.Join(literals[1:], "/")
	}
	c.verb = cmp.Or(target.ResourceVerb(strings.Replace(o.method, "QUERY", "GET", 1), single), strings.ToLower(o.method))
	return c
}
