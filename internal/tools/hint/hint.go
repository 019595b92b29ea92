// Package hint says what a question probably meant, where the policy cannot mean it as it is spelt.
package hint

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// Vocabulary is the words that Kubernetes, the rules and the routes use. A question
// with any other word is answered by wildcards alone, which is seldom what was meant.
type Vocabulary struct {
	*access.Table
	discovery        review.Discovery
	verbs, pathVerbs words
	// resources are by API group, and subresources by resource, where "*" has those of all.
	resources, subresources map[string]words
	names                   words
	// checksPaths tells that some route asks about a path.
	checksPaths bool
}

type words map[string]bool

func wordsOf(text string) words {
	w := words{}
	w.add(strings.Fields(text)...)
	return w
}

func (w words) add(more ...string) {
	for _, word := range more {
		w[word] = true
	}
}

func (w words) suggest(word string) string { return didYouMean(word, slices.Sorted(maps.Keys(w))) }

// didYouMean offers the word that this one is a slip for, if there is one.
func didYouMean(word string, known []string) string {
	if nearest := problem.Nearest(word, known); nearest != "" && nearest != "*" {
		return fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	return ""
}

// Learn returns the words of a policy.
func Learn(t *access.Table) *Vocabulary {
	v := &Vocabulary{
		Table: t, discovery: review.NewDiscovery(t.Authorizer), names: words{}, resources: map[string]words{},
		verbs:     wordsOf("* get list watch create update patch delete deletecollection proxy impersonate bind escalate use approve sign attest"),
		pathVerbs: wordsOf("* get head post put patch delete options connect trace"),
		subresources: map[string]words{
			"*": wordsOf("* status scale"), "nodes": wordsOf("proxy log metrics stats"), "services": wordsOf("proxy"), "serviceaccounts": wordsOf("token"),
			"pods": wordsOf("log exec attach portforward proxy binding eviction ephemeralcontainers resize"), "namespaces": wordsOf("finalize"),
			"certificatesigningrequests": wordsOf("approval"),
		},
	}
	for group, resources := range v.discovery {
		v.learn(&rbacv1.PolicyRule{APIGroups: []string{group}, Resources: slices.Collect(maps.Keys(resources))})
	}
	v.learn(&rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"users", "groups"}})
	for _, rule := range t.WrittenRules() {
		v.learn(rule.PolicyRule)
	}
	for _, denial := range t.DenyRows {
		for i := range denial.Rules {
			v.learn(&denial.Rules[i])
		}
	}
	for _, route := range routes.Of(t.Routes) {
		v.checksPaths = v.checksPaths || route.Kubernetes != nil
		for _, q := range route.Asked() {
			v.checksPaths = v.checksPaths || len(q.NonResourceURL) > 0
			format := func(t routes.Template) []string { return []string{route.Format(t)} }
			rule := rbacv1.PolicyRule{Verbs: format(q.Verb), NonResourceURLs: format(q.NonResourceURL)}
			if len(q.Resource) > 0 {
				rule.APIGroups, rule.Resources, rule.NonResourceURLs = format(q.APIGroup), []string{route.Format(q.Resource) + "/" + route.Format(q.Subresource)}, nil
			}
			v.learn(&rule)
		}
	}
	v.learnImpersonation()
	return v
}

func (v *Vocabulary) learn(rule *rbacv1.PolicyRule) {
	add := func(to map[string]words, key, word string) {
		if to[key] == nil {
			to[key] = words{}
		}
		to[key].add(word)
	}
	if len(rule.NonResourceURLs) > 0 {
		v.pathVerbs.add(rule.Verbs...)
		return
	}
	v.verbs.add(rule.Verbs...)
	v.names.add(rule.ResourceNames...)
	for _, written := range rule.Resources {
		resource, subresource, _ := strings.Cut(written, "/")
		add(v.subresources, resource, subresource)
		for _, group := range rule.APIGroups {
			add(v.resources, group, resource)
		}
	}
}

// Hint says what a question probably meant, if it has a spelling that the policy cannot mean.
func (v *Vocabulary) Hint(a *attributes.Attributes) string {
	var hints []string
	if a.ResourceRequest {
		hints = []string{verbHint(v.verbs, a.Verb), cmp.Or(v.resourceHint(a), v.subresourceHint(a)), v.objectHint(a)}
	} else {
		hints = []string{verbHint(v.pathVerbs, a.Verb), v.pathHint(a)}
	}
	return strings.Join(slices.DeleteFunc(hints, func(hint string) bool { return hint == "" }), "; ")
}

func verbHint(known words, verb string) string {
	if known[verb] {
		return ""
	}
	return fmt.Sprintf("no rule for such a request names the verb %q%s", verb, known.suggest(verb))
}

// KindHint leaves out the object and its namespace, which a test may well make up.
func (v *Vocabulary) KindHint(a *attributes.Attributes) string {
	kind := *a
	kind.Name, kind.Namespace = "", ""
	return v.Hint(&kind)
}

func (v *Vocabulary) pathHint(a *attributes.Attributes) string {
	const explain = `: to ask about a request, use "explain METHOD TARGET"`
	switch parsed, err := attributes.Parse(http.MethodGet, strings.NewReplacer("%", "%25", " ", "%20").Replace(a.Path)); {
	case strings.Contains(a.Path, "?"):
		return "a path holds no query" + explain
	case err != nil:
		return "no request has this path: " + err.Error()
	case !v.checksPaths:
		return "no route checks a path" + explain
	case parsed.ResourceRequest && !v.Routes.Maps(""):
		return fmt.Sprintf("the URL grammar reads this path as the resource %q%s", access.ResourceName(parsed.APIGroup, parsed.Resource, parsed.Subresource), explain)
	}
	return ""
}

var leadingVersion = regexp.MustCompile(`^v[0-9]+((alpha|beta)[0-9]+)?(\.|$)`)

func (v *Vocabulary) resourceHint(a *attributes.Attributes) string {
	known := func(group, resource string) bool { return v.resources[group][resource] || v.resources["*"][resource] }
	resource, _, _ := strings.Cut(a.Resource, "/")
	if resource == "*" || known(a.APIGroup, resource) || a.APIGroup == "*" && v.subresources[resource] != nil {
		return ""
	}
	written := access.ResourceName(a.APIGroup, resource, "")
	text := fmt.Sprintf("no role names the resource %q", written)
	// kubectl also takes deployments.v1.apps and Deployment, and a manifest has apps/v1.
	for _, guess := range [][2]string{
		{leadingVersion.ReplaceAllString(strings.ToLower(a.APIGroup), ""), strings.ToLower(resource)},
		{leadingVersion.ReplaceAllString(written, ""), a.Name[strings.LastIndex(a.Name, "/")+1:]},
	} {
		meant := spelling(v.discovery, guess[0], guess[1])
		if known(guess[0], guess[1]) {
			meant = access.ResourceName(guess[0], guess[1], "")
		}
		if meant != "" {
			return fmt.Sprintf("%s (did you mean %q?)", text, meant)
		}
	}
	all := words{}
	for group, resources := range v.resources {
		for resource := range resources {
			all.add(access.ResourceName(group, resource, ""))
		}
	}
	return text + cmp.Or(all.suggest(written), ", so only a wildcard can match it")
}

func (v *Vocabulary) subresourceHint(a *attributes.Attributes) string {
	known := maps.Clone(v.subresources["*"])
	maps.Copy(known, v.subresources[a.Resource])
	last := a.Name[strings.LastIndex(a.Name, "/")+1:]
	switch {
	case a.Subresource != "" && !known[a.Subresource] && a.Resource != "*":
		return fmt.Sprintf("no role names the subresource %q of %s%s", a.Subresource, a.Resource, known.suggest(a.Subresource))
	case a.Subresource != "" || a.Name == "" || a.Name == "*":
	case known[a.Name]:
		return fmt.Sprintf("this asks about an object named %q: for the subresource, use --subresource=%[1]s", a.Name)
	case known[last] && last != "":
		return fmt.Sprintf("this asks about an object named %q: for its subresource, use --subresource=%s", a.Name, last)
	}
	return ""
}

func (v *Vocabulary) objectHint(a *attributes.Attributes) string {
	if strings.Contains(a.Name, "*") && !v.names[a.Name] {
		return "a name has no patterns: leave it out to ask about every object"
	}
	if a.Name != strings.TrimSpace(a.Name) && !v.names[a.Name] {
		return fmt.Sprintf("this asks about an object named %q, with the space", a.Name)
	}
	if hint := GrantOnlyNamespace(v.Table, a.Namespace); hint != "" {
		return hint + "; if that is a slip, give one name in lower case, or none to ask cluster-wide"
	}
	return ""
}

// GrantOnlyNamespace is for a namespace that only a Grant can name, if none does.
func GrantOnlyNamespace(t *access.Table, namespace string) string {
	names := func(g *grant.Grant) bool { return !g.ClusterWide() && g.InNamespace(namespace) }
	if !access.NeedsGrant(namespace) || slices.ContainsFunc(t.Grants, names) {
		return ""
	}
	return fmt.Sprintf("no RoleBinding can be in the namespace %q, which is no DNS label, and no Grant names it", namespace)
}

// UnnamedNamespace is for one that is not among the policy's, whose answers would pass for those of the one meant.
func UnnamedNamespace(named []string, namespace string) string {
	if namespace == "" || policyrule.PatternsMatch(named, namespace) {
		return ""
	}
	return fmt.Sprintf("nothing in the policy names the namespace %q%s, so only what is granted cluster-wide applies there", namespace, didYouMean(namespace, named))
}

// Resource is for a resource that the policy has only under another spelling.
func Resource(discovery review.Discovery, group, resource string) string {
	resource, _, _ = strings.Cut(resource, "/")
	if meant := spelling(discovery, group, resource); meant != "" {
		return fmt.Sprintf("no role names the resource %q (did you mean %q?)", access.ResourceName(group, resource, ""), meant)
	}
	return ""
}

// spelling returns the full name for a singular, a short name or a resource without its group, else "".
func spelling(discovery review.Discovery, askedGroup, asked string) string {
	if _, known := discovery[askedGroup][asked]; known || asked == "" {
		return ""
	}
	for _, group := range slices.Sorted(maps.Keys(discovery)) {
		for name, resource := range discovery[group] {
			if (name == asked || resource.SingularName == asked || slices.Contains(resource.ShortNames, asked)) && strings.HasPrefix(group, askedGroup) {
				return access.ResourceName(group, name, "")
			}
		}
	}
	return ""
}

// NewVerbs returns the verbs that Kubernetes 1.36 builds on those of requests.
func NewVerbs(requestVerbs []string) []string {
	var verbs []string
	for _, mode := range impersonate.Modes() {
		verbs = append(verbs, mode.Verb())
		for _, verb := range requestVerbs {
			verbs = append(verbs, mode.On(verb))
		}
	}
	// A cluster asks about these when a driver writes a ResourceClaim's status.
	for _, prefix := range []string{resourcev1.VerbPrefixAssociatedNode, resourcev1.VerbPrefixArbitraryNode} {
		verbs = append(verbs, prefix+"update", prefix+"patch")
	}
	return verbs
}

// learnImpersonation adds the words of constrained impersonation, where the release has it.
func (v *Vocabulary) learnImpersonation() {
	if v.EmulatedVersion < impersonate.ConstrainedSince {
		return
	}
	for _, known := range []words{v.verbs, v.pathVerbs} {
		var plain []string
		for verb := range known {
			if verb != "*" && !strings.HasPrefix(verb, impersonate.Verb) {
				plain = append(plain, verb)
			}
		}
		known.add(NewVerbs(plain)...)
	}
	for _, mode := range impersonate.Modes() {
		v.learn(&rbacv1.PolicyRule{APIGroups: []string{authenticationv1.GroupName}, Resources: mode.Identities()})
	}
}
