package attributes

import (
	"fmt"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// Parse reads a method and a request target (path and query, as sent) the way
// kube-apiserver does. The result has no User.
//
// It returns an error for a malformed request, and for a path that a backend
// could read differently: one with empty or dot segments, encoded slashes,
// backslashes, ";", "#" or control characters. It also refuses a query or a
// selector that is too large to be read in one way.
func Parse(method, requestTarget string) (Attributes, error) {
	if err := target.CheckMethod(method); err != nil {
		return Attributes{}, err
	}
	t, err := target.Parse(requestTarget)
	if err != nil {
		return Attributes{}, err
	}

	a := Attributes{ResourceRequest: true}
	rest := t.Segments
	switch {
	case len(rest) >= 3 && rest[0] == "api":
		a.APIVersion, rest = rest[1], rest[2:]
	case len(rest) >= 4 && rest[0] == "apis":
		a.APIGroup, a.APIVersion, rest = rest[1], rest[2], rest[3:]
	default:
		return Attributes{Verb: strings.ToLower(method), Path: t.Path}, nil
	}

	// The old forms /watch/pods and /proxy/nodes/x put the verb in the path, and read no query.
	if rest[0] == "watch" || rest[0] == "proxy" {
		if len(rest) == 1 {
			return Attributes{}, fmt.Errorf("the path names no resource after %q", rest[0])
		}
		a.Verb = rest[0]
		a.locate(rest[1:])
		if a.Verb == "proxy" {
			a.Subresource = ""
		}
		return a, nil
	}

	a.locate(rest)
	a.Verb = target.ResourceVerb(method, a.Name != "")
	if t.Query != "" && (a.Verb == "list" || a.Verb == "deletecollection") {
		if err := a.readCollectionQuery(t.Query); err != nil {
			return Attributes{}, err
		}
	}
	return a, nil
}

// locate reads [namespaces/NS/]RESOURCE[/NAME[/SUBRESOURCE[/...]]].
func (a *Attributes) locate(segments []string) {
	if segments[0] == "namespaces" && len(segments) > 1 {
		// A Namespace object counts as being in itself.
		a.Namespace = segments[1]
		if len(segments) > 2 && segments[2] != "status" && segments[2] != "finalize" {
			segments = segments[2:]
		}
	}
	a.Resource = segments[0]
	if len(segments) > 1 {
		a.Name = segments[1]
	}
	if len(segments) > 2 {
		a.Subresource = segments[2]
	}
}
