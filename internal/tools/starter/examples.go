package starter

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

// Example is a request, and the status that the policy gives it.
type Example struct {
	User, Method, Path string
	Status             int
}

// maxTried bounds the requests that Examples asks the policy about.
const maxTried = 500

// Examples returns those of these four that the policy has: a request that needs a key, a GET that the Reader
// may send, and a request that the Reader may not send and the Writer may. It is never empty.
func Examples(ctx context.Context, policy *access.Table) (found []Example) {
	decider := trial.New(policy)
	ask := func(user string, e Example) Example {
		request := attributes.Request{Method: e.Method, Target: e.Path, BodyKnown: true}
		e.User, e.Status = user, decider.Request(ctx, builtin.Impersonated(attributes.User{Name: user}), request).Status
		return e
	}
	requests := slices.DeleteFunc(requestsFor(policy), func(e Example) bool { return ask(attributes.Anonymous, e).Status != http.StatusUnauthorized })
	if len(requests) == 0 {
		return []Example{ask(attributes.Anonymous, Example{Method: http.MethodGet, Path: "/"})}
	}
	read := slices.IndexFunc(requests, func(e Example) bool { return e.Method == http.MethodGet && ask(Reader, e).Status == http.StatusOK })
	found = append(found, ask(attributes.Anonymous, requests[max(read, 0)]))
	if read >= 0 {
		found = append(found, ask(Reader, requests[read]))
	}
	if write := slices.IndexFunc(requests, func(e Example) bool {
		return ask(Reader, e).Status == http.StatusForbidden && ask(Writer, e).Status == http.StatusOK
	}); write >= 0 {
		found = append(found, ask(Reader, requests[write]), ask(Writer, requests[write]))
	}
	return found
}

// requestsFor makes up requests for the routes, and for the paths that roles name.
func requestsFor(policy *access.Table) (requests []Example) {
	add := func(path string, methods []string) {
		if len(methods) == 0 {
			methods = []string{http.MethodGet, http.MethodPost}
		}
		for _, method := range methods {
			requests = append(requests, Example{Method: method, Path: path})
		}
	}
	for _, route := range routes.Of(policy.Routes) {
		if len(route.Match.Hosts) == 0 && !slices.ContainsFunc(route.Match.Path, func(s routes.Segment) bool { return s.Rest }) {
			add(pathFor(route.Match.Path), route.Match.Methods)
		}
	}
	for _, role := range policy.Roles() {
		for _, rule := range role.Rules {
			for _, path := range rule.NonResourceURLs {
				if role.File != "" {
					add(cmp.Or(strings.TrimSuffix(path, "*"), "/"), nil)
				}
			}
		}
	}
	return requests[:min(len(requests), maxTried)]
}

func pathFor(shape routes.Shape) string {
	segments := make([]string, len(shape))
	for i, segment := range shape {
		segments[i] = cmp.Or(url.PathEscape(segment.Literal), "1")
		if segment.CustomMethod != "" {
			segments[i] += ":" + segment.CustomMethod
		}
	}
	return "/" + strings.Join(segments, "/")
}
