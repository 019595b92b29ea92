package deny

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

func reachesVerb(verbs []string, a *attributes.Attributes) bool {
	return slices.ContainsFunc(verbs, func(verb string) bool { return namesVerb(verb, a) || doesAsMuchAs(verb, a) })
}

func namesVerb(verb string, a *attributes.Attributes) bool {
	// An unknown method has no verb, and a backend may take "delete" for DELETE. Any
	// method under the old /proxy/ prefix has that verb.
	return overlaps(verb, a.Verb) || a.Verb == "" || a.Verb == "proxy"
}

// maxVerbBytes is far above any verb or custom method, and keeps a long value from costing more than a short one.
const maxVerbBytes = 64

// doesAsMuchAs tells whether the request, though it has another verb, reaches the same content or effect.
func doesAsMuchAs(verb string, a *attributes.Attributes) bool {
	if len(a.Verb) > maxVerbBytes {
		return false
	}
	if mode, asked, ok := impersonate.SplitOn(a.Verb); ok {
		request := *a
		request.Verb = asked
		namedMode, named, ok := impersonate.SplitOn(verb)
		return ok && namedMode == mode && reachesVerb([]string{named}, &request)
	}
	if policyrule.Includes(strings.ToLower(a.Verb), verb) {
		return true
	}
	effect := effectOf(a)
	return effect != "" && (strings.EqualFold(effect, verb) || policyrule.Includes(effect, verb))
}

// effectOf returns the verb for what a request does where its own may say something else.
func effectOf(a *attributes.Attributes) string {
	if resource, subresource := splitResource(a); equalFold(resource, "pods") && a.APIGroup == "" {
		// A WebSocket GET opens the same stream as a POST.
		switch stream := equalFold(subresource, "exec") || equalFold(subresource, "attach") || equalFold(subresource, "portforward"); {
		case stream && a.Verb == "get":
			return "create"
		case stream && a.Verb == "create":
			return "get"
		case equalFold(subresource, "eviction") && a.Verb == "create":
			return "delete"
		}
	}
	for _, last := range [...]string{a.Subresource, a.Name, a.Resource, a.Path} {
		end := strings.TrimSuffix(last[max(len(last)-maxVerbBytes, 0):], "/")
		if colon := strings.LastIndexByte(end, ':'); colon >= 0 {
			return verbOfCustomMethod(end[colon+1:])
		}
	}
	return ""
}

// verbOfCustomMethod knows the names that Google's API style gives to methods on many objects.
func verbOfCustomMethod(method string) string {
	switch method = strings.TrimPrefix(strings.ToLower(method), "batch"); method {
	case "search":
		return "list"
	case "purge":
		return "deletecollection"
	}
	return method
}

func isCustomMethod(text string) bool {
	name, ok := strings.CutPrefix(text, ":")
	return ok && name != "" && len(name) <= maxVerbBytes && !strings.ContainsAny(name, ":/")
}
