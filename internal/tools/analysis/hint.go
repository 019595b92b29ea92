package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	grantengine "github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/review"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// vocabulary is the words that Kubernetes, the rules and the routes use. A question
// with any other word is answered by wildcards alone, which is seldom what was meant.
type vocabulary struct {
	*Policy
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

// suggest offers the word that this one is a slip for, if there is one.
func (w words) suggest(word string) string {
	if nearest := problem.Nearest(word, slices.Sorted(maps.Keys(w))); nearest != "" && nearest != "*" {
		return fmt.Sprintf(" (did you mean %q?)", nearest)
	}
	return ""
}

func (p *Policy) vocabulary() *vocabulary {
	v := &vocabulary{
		Policy: p, discovery: review.NewDiscovery(p.Authorizer), names: words{}, resources: map[string]words{},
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
	for g := range p.writtenRules() {
		v.learn(g.rule)
	}
	for _, denial := range p.denyRules {
		for i := range denial.Rules {
			v.learn(&denial.Rules[i])
		}
	}
	for _, route := range routesOf(p.Routes) {
		v.checksPaths = v.checksPaths || route.Kubernetes != nil
		for _, q := range route.Requirements {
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

func (v *vocabulary) learn(rule *rbacv1.PolicyRule) {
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
func (p *Policy) Hint(a *attributes.Attributes) string { return p.vocabulary().hint(a) }

func (v *vocabulary) hint(a *attributes.Attributes) string {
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

// kindHint leaves out the object and its namespace, which a test may well make up.
func (v *vocabulary) kindHint(a *attributes.Attributes) string {
	kind := *a
	kind.Name, kind.Namespace = "", ""
	return v.hint(&kind)
}

func (v *vocabulary) pathHint(a *attributes.Attributes) string {
	const explain = `: to ask about a request, use "explain METHOD TARGET"`
	switch parsed, err := attributes.Parse(http.MethodGet, strings.NewReplacer("%", "%25", " ", "%20").Replace(a.Path)); {
	case strings.Contains(a.Path, "?"):
		return "a path holds no query" + explain
	case err != nil:
		return "no request has this path: " + err.Error()
	case !v.checksPaths:
		return "no route checks a path" + explain
	case parsed.ResourceRequest && v.Routes == nil:
		return fmt.Sprintf("the URL grammar reads this path as the resource %q%s", ResourceName(parsed.APIGroup, parsed.Resource, parsed.Subresource), explain)
	}
	return ""
}

var leadingVersion = regexp.MustCompile(`^v[0-9]+((alpha|beta)[0-9]+)?(\.|$)`)

func (v *vocabulary) resourceHint(a *attributes.Attributes) string {
	known := func(group, resource string) bool { return v.resources[group][resource] || v.resources["*"][resource] }
	resource, _, _ := strings.Cut(a.Resource, "/")
	if resource == "*" || known(a.APIGroup, resource) || a.APIGroup == "*" && v.subresources[resource] != nil {
		return ""
	}
	written := ResourceName(a.APIGroup, resource, "")
	text := fmt.Sprintf("no role names the resource %q", written)
	// kubectl also takes deployments.v1.apps and Deployment, and a manifest has apps/v1.
	for _, guess := range [][2]string{
		{leadingVersion.ReplaceAllString(strings.ToLower(a.APIGroup), ""), strings.ToLower(resource)},
		{leadingVersion.ReplaceAllString(written, ""), a.Name[strings.LastIndex(a.Name, "/")+1:]},
	} {
		meant := spelling(v.discovery, guess[0], guess[1])
		if known(guess[0], guess[1]) {
			meant = ResourceName(guess[0], guess[1], "")
		}
		if meant != "" {
			return fmt.Sprintf("%s (did you mean %q?)", text, meant)
		}
	}
	all := words{}
	for group, resources := range v.resources {
		for resource := range resources {
			all.add(ResourceName(group, resource, ""))
		}
	}
	return text + cmp.Or(all.suggest(written), ", so only a wildcard can match it")
}

func (v *vocabulary) subresourceHint(a *attributes.Attributes) string {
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

func (v *vocabulary) objectHint(a *attributes.Attributes) string {
	if strings.Contains(a.Name, "*") && !v.names[a.Name] {
		return "a name has no patterns: leave it out to ask about every object"
	}
	if hint := v.namespaceHint(a.Namespace); hint != "" {
		return hint + "; if that is a slip, give one name in lower case, or none to ask cluster-wide"
	}
	return ""
}

// needsGrant tells that no RoleBinding can be in the namespace.
func needsGrant(namespace string) bool {
	return namespace != "" && len(content.IsDNS1123Label(namespace)) > 0
}

// namespaceHint is for a namespace that only a Grant can name, if none does.
func (p *Policy) namespaceHint(namespace string) string {
	names := func(g *grantengine.Grant) bool { return !g.ClusterWide() && g.InNamespace(namespace) }
	if !needsGrant(namespace) || slices.ContainsFunc(p.granter.Grants(), names) {
		return ""
	}
	return fmt.Sprintf("no RoleBinding can be in the namespace %q, which is no DNS label, and no Grant names it", namespace)
}

// UnnamedNamespaceHint is for a namespace that the policy says nothing about, whose answers would pass for those of the one meant.
func (p *Policy) UnnamedNamespaceHint(namespace string) string {
	named := p.namedNamespaces()
	if namespace == "" || named[namespace] || policyrule.PatternsMatch(slices.Collect(maps.Keys(named)), namespace) {
		return ""
	}
	return fmt.Sprintf("nothing in the policy names the namespace %q%s, so only what is granted cluster-wide applies there", namespace, named.suggest(namespace))
}

// hint is for a resource that the policy has only under another spelling.
func hint(discovery review.Discovery, group, resource string) string {
	resource, _, _ = strings.Cut(resource, "/")
	if meant := spelling(discovery, group, resource); meant != "" {
		return fmt.Sprintf("no role names the resource %q (did you mean %q?)", ResourceName(group, resource, ""), meant)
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
				return ResourceName(group, name, "")
			}
		}
	}
	return ""
}
