package objects

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
)

// A route map or a review may use any word, so these know only the plain slips.

const (
	severalItems   = "make each an item of its own, as in [a, b]"
	noPatterns     = `there are no patterns here: list each one, or write "*" alone`
	readAsResource = "without a route map, paths below /api/VERSION/ and /apis/GROUP/VERSION/ are resources, " +
		"which nonResourceURLs do not match: deny them by apiGroups and resources, or give the route map with --routes"
)

func write(meant string) (string, string) { return meant, fmt.Sprintf("write %q", meant) }

// correctWord is for what verbs, API groups and resources have in common.
func correctWord(word string) (meant, fix string) {
	switch {
	case strings.ContainsAny(word, ",;| "):
		return noWord, severalItems
	case strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }):
		return noWord, "it has a letter that is not ASCII: type it again"
	case word != "*" && strings.Contains(word, "*"):
		return noWord, noPatterns
	}
	return "", ""
}

func correctVerb(rule *rbacv1.PolicyRule, verb string) (meant, fix string) {
	if meant, fix = correctWord(verb); fix != "" {
		return meant, fix
	}
	known := strings.Fields("get list watch create update patch delete deletecollection impersonate escalate")
	counterparts := map[string]string{"head": "get", "post": "create", "put": "update"}
	if len(rule.NonResourceURLs) > 0 {
		known = strings.Fields("get head post put patch delete options")
		counterparts = map[string]string{"list": "get", "watch": "get", "create": "post", "update": "put", "deletecollection": "delete"}
	}
	switch lower := strings.ToLower(verb); {
	case lower == "" || lower == "all" || lower == "any":
		return write("*")
	case slices.Contains(known, verb):
		return "", ""
	case slices.Contains(known, lower):
		return lower, fmt.Sprintf("verbs are in lower case: write %q", lower)
	case counterparts[lower] == "put" && slices.Contains(rule.Verbs, "patch"):
		return "", ""
	case counterparts[lower] != "":
		return counterparts[lower], fmt.Sprintf("a resource has Kubernetes' verbs, and a path has HTTP's methods: write %q", counterparts[lower])
	}
	if i := slices.IndexFunc(known, func(word string) bool { return problem.IsTypo(verb, word) }); i >= 0 {
		return write(known[i])
	}
	return "", ""
}

var groupVersion = regexp.MustCompile(`(^|/)v\d+((alpha|beta)\d+)?$`)

func correctGroup(group string) (meant, fix string) {
	meant = groupVersion.ReplaceAllString(group, "")
	if meant == "core" {
		meant = ""
	}
	switch meant {
	case group:
		return correctWord(group)
	case "":
		return meant, `write the core group as ""`
	}
	return meant, fmt.Sprintf("leave out the version: write %q", meant)
}

var usualResources = sync.OnceValue(func() review.Discovery { return review.NewDiscovery(nil) })

func (d *DenyRule) correctResource(rule *rbacv1.PolicyRule, resource string) (meant, fix string) {
	base, subresource, narrowed := strings.Cut(resource, "/")
	if base == "" || narrowed && subresource == "" {
		return strings.Trim(resource, "/"), "write a resource, or a resource/subresource; a path belongs in nonResourceURLs"
	}
	for part := range strings.SplitSeq(resource, "/") {
		if meant, fix = correctWord(part); fix != "" {
			return meant, fix
		}
	}
	name, group, qualified := strings.Cut(base, ".")
	if qualified && (usualResources()[group] != nil || slices.Contains(rule.APIGroups, group) || strings.Contains(group, ".")) {
		return name + resource[len(base):], fmt.Sprintf("write %q, with %q in apiGroups", name, group)
	}
	if !d.reachesNamespaces(rule, resource) {
		return noWord, "it is in no namespace: move it to a DenyRule without spec.namespaces"
	}
	if right := map[string]string{"pods/logs": "pods/log", "pods/port-forward": "pods/portforward", "pods/evictions": "pods/eviction"}[resource]; right != "" {
		return write(right)
	}
	for _, group := range slices.Sorted(maps.Keys(usualResources())) {
		isOwn := func(g string) bool { return usualResources()[g] == nil && !strings.HasPrefix(group, g) }
		inRule := slices.Contains(rule.APIGroups, "*") || slices.ContainsFunc(rule.APIGroups, func(g string) bool { return strings.EqualFold(g, group) })
		switch plural := pluralIn(group, strings.ToLower(base)); {
		case plural == "":
		case inRule && !strings.EqualFold(plural, base):
			return plural + resource[len(base):], fmt.Sprintf("a resource has its full name, in the plural (did you mean %q?)", plural)
		case !inRule && isOnlyKubernetes(plural) && !slices.ContainsFunc(rule.APIGroups, isOwn):
			return noWord, fmt.Sprintf("%s are in the API group %q: add that to apiGroups", plural, group)
		}
	}
	return "", ""
}

// pluralIn returns the resource of Kubernetes' that kubectl would take a word for, or that it is a typo of.
func pluralIn(group, word string) string {
	for plural, resource := range usualResources()[group] {
		if word == plural || word == resource.SingularName || slices.Contains(resource.ShortNames, word) || isOnlyKubernetes(plural) && problem.IsTypo(word, plural) {
			return plural
		}
	}
	return ""
}

// isOnlyKubernetes leaves out the likes of "jobs" and "roles", which an ordinary service may have in any group.
func isOnlyKubernetes(plural string) bool {
	return slices.Contains(strings.Fields("configmaps secrets pods deployments daemonsets replicasets statefulsets cronjobs "+
		"ingresses networkpolicies rolebindings clusterroles clusterrolebindings"), plural)
}

func correctName(rule *rbacv1.PolicyRule, name string) (meant, fix string) {
	switch {
	case name == "" || name == "*":
		return noWord, "for every name, remove resourceNames"
	case strings.Contains(name, "*") && !isForSigners(rule):
		return noWord, "resourceNames has no patterns: list each name, or use a condition"
	case severalNames.MatchString(name):
		return noWord, severalItems
	}
	return "", ""
}

// severalNames leaves out the likes of "Doe, Jane" and "CN=a, O=b".
var severalNames = regexp.MustCompile(`^[a-z0-9.@:_-]+(, [a-z0-9.@:_-]+)+$`)

var (
	severalNamespaces = regexp.MustCompile(`^[a-z0-9*-]+([,;| ]+[a-z0-9*-]*)+$`)
	notAPattern       = regexp.MustCompile(`^[!^]|\$$|[?\[]|\{\{|\$[{(A-Z]|(^|-)\.\*$`)
)

func correctNamespace(namespace string) (meant, fix string) {
	switch {
	case severalNamespaces.MatchString(namespace):
		return noWord, severalItems
	case notAPattern.MatchString(namespace):
		return noWord, `it is no template or regular expression: write a name, or its start and then "*"`
	}
	return "", ""
}

var (
	placeholder = regexp.MustCompile(`\{.*\}|<.*>|/:\w+(/|$)`)
	percentCode = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
)

func (d *DenyRule) correctPath(path string) (meant, fix string) {
	start := strings.TrimRight(path, "*")
	switch {
	case path == "*":
		return "", ""
	case strings.Contains(path, ",/") || strings.Contains(path, " /"):
		return noWord, severalItems
	case strings.ContainsAny(path, "?#"):
		return noWord, "a path holds no query or fragment: leave that out"
	case placeholder.MatchString(path):
		return noWord, `a path has no variables: end it in "*" where the first one is`
	case percentCode.MatchString(path):
		decoded, _ := url.PathUnescape(path) // At worst it is empty, which no list of paths has.
		return decoded, "a request's path is decoded first: write the character itself"
	}
	sample := start
	if start != path {
		sample += "x/x/x"
	}
	switch a, err := attributes.Parse(http.MethodGet, (&url.URL{Path: sample}).EscapedPath()); {
	case err != nil:
		return noWord, "no request has such a path (" + err.Error() + ")"
	case a.ResourceRequest:
		if a.Verb = "*"; !d.Reaches(&a) {
			return noWord, readAsResource
		}
	}
	return "", ""
}
