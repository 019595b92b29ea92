// Package world makes random policies over a vocabulary so small that a test
// can ask every question there is.
package world

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// Policy is manifests and ABAC lines, one object each.
type Policy struct {
	Manifests, ABAC []string
	// TeamOwns, if set, is a namespace or a pattern. The Manifests that stay within it are a team's.
	TeamOwns string
}

// File is where Write puts the platform's manifests, within its directory.
const File = "policy.yaml"

// Dice makes the random choices.
type Dice struct{ *rand.Rand }

// NewDice returns dice that repeat for a seed.
func NewDice(seed uint64) Dice { return Dice{rand.New(rand.NewPCG(seed, 0))} }

// One picks one of the space-separated words. "-" is the empty word.
func (d Dice) One(words string) string {
	choices := strings.Fields(words)
	return strings.TrimPrefix(choices[d.IntN(len(choices))], "-")
}

func (d Dice) list(words string) string {
	return strings.ReplaceAll(fmt.Sprintf("%q", []string{d.One(words), d.One(words)}[:1+d.IntN(2)]), " ", ", ")
}

func (d Dice) rule(paths bool) string {
	verbs := d.list("get list delete *")
	if paths && d.IntN(4) == 0 {
		return fmt.Sprintf("{verbs: %s, nonResourceURLs: %s}", verbs, d.list("/a /a/ /a/* /a/b *"))
	}
	names := ""
	if d.IntN(4) == 0 {
		names = ", resourceNames: [x]"
	}
	return fmt.Sprintf("{verbs: %s, apiGroups: %s, resources: %s%s}", verbs, d.list("- - apps *"), d.list("pods pods/log */log jobs *"), names)
}

func (d Dice) subject() string {
	return []string{
		"{kind: User, name: u}", "{kind: Group, name: g}", "{kind: Group, name: h}", "{kind: Group, name: system:authenticated}",
		"{kind: Group, name: system:unauthenticated}", "{kind: ServiceAccount, namespace: n1, name: s}", "{kind: Group, name: system:serviceaccounts}",
	}[d.IntN(7)]
}

// Objects is how many manifests a Policy has.
const Objects = 12

// Manifest makes the policy's ith object.
func (d Dice) Manifest(i int) string {
	const head = "apiVersion: rbac.authorization.k8s.io/v1\nkind: "
	switch {
	case i < 3:
		return fmt.Sprintf(head+"ClusterRole\nmetadata: {name: r%d, labels: {to: %q}}\nrules: [%s, %s]", i, d.One("a b"), d.rule(true), d.rule(true))
	case i == 3:
		return fmt.Sprintf(head+"ClusterRole\nmetadata: {name: r3}\naggregationRule: {clusterRoleSelectors: [{matchLabels: {to: %q}}]}", d.One("a b"))
	case i < 6:
		return fmt.Sprintf(head+"ClusterRoleBinding\nmetadata: {name: b%d}\nroleRef: {kind: ClusterRole, name: r%d}\nsubjects: [%s]", i, d.IntN(5), d.subject())
	case i < 10:
		return fmt.Sprintf(head+"RoleBinding\nmetadata: {name: b%d, namespace: %s}\nroleRef: {kind: ClusterRole, name: r%d}\nsubjects: [%s, %s]",
			i, d.One("n1 n2"), d.IntN(5), d.subject(), d.subject())
	case d.IntN(3) == 0:
		return ""
	}
	// Other dice make the next tries, so that these go on to give a seed the same objects.
	for rule, spare := d.denyRule(i), NewDice(uint64(i)); ; rule = spare.denyRule(i) {
		if read := new(manifest.Loader).Parse("", []byte(rule)); len(read.Problems)+len(read.DenyRules[0].Slips) == 0 {
			return rule
		}
	}
}

// denyRule may make one that cannot match, and so does not load.
func (d Dice) denyRule(i int) string {
	namespaces, except := d.One("- - n1"), ""
	if d.IntN(2) == 0 {
		except = d.subject()
	}
	return fmt.Sprintf("apiVersion: kube-extauthz.github.io/v1\nkind: DenyRule\nmetadata: {name: d%d}\nspec: {subjects: [%s], exceptSubjects: [%s], namespaces: [%s], rules: [%s]}",
		i, d.subject(), except, namespaces, d.rule(namespaces == ""))
}

// Grant makes a Grant of this name. Without terms, it has only patterns.
func (d Dice) Grant(name string, withTerms bool) string {
	spec := fmt.Sprintf("subjects: [%s], namespaces: %s", d.subject(), d.list("n1 n2 n* m *"))
	if d.IntN(2) == 0 {
		spec += fmt.Sprintf(", roleRef: {kind: ClusterRole, name: r%d}", d.IntN(5))
	} else {
		spec += ", rules: [" + d.rule(false) + "]"
	}
	if d.IntN(3) == 0 {
		spec += ", names: " + d.list("x x* *")
	}
	if withTerms {
		spec += d.Terms()
	}
	return fmt.Sprintf("apiVersion: kube-extauthz.github.io/v1\nkind: Grant\nmetadata: {name: %s}\nspec: {%s}", name, spec)
}

// Terms makes the end of a Grant's or a DenyRule's spec. Any time between 2021 and 2198 fares as today does.
func (d Dice) Terms() string {
	return []string{
		"", ", expires: '2020-01-01T00:00:00Z'", ", expires: '2199-01-01T00:00:00Z'", ", notBefore: '2199-01-01T00:00:00Z'",
		", sourceRanges: [10.0.0.0/8]", ", sourceRanges: [10.1.0.0/16, '::/0']", `, condition: "request.user == 'u'"`,
		`, condition: "clientAddress.startsWith('10.1.') && now.getFullYear() > 2020"`,
	}[d.IntN(8)]
}

// WithGrants adds Grants, and perhaps terms for the deny rules.
func (d Dice) WithGrants(p Policy, withTerms bool) Policy {
	p.Manifests = slices.Clone(p.Manifests)
	for i, manifest := range p.Manifests {
		if strings.Contains(manifest, "kind: DenyRule") {
			if manifest = strings.Replace(manifest, "namespaces: [n1]", "namespaces: ["+d.One("n1 n*")+"]", 1); withTerms {
				manifest = strings.TrimSuffix(manifest, "}") + d.Terms() + "}"
			}
			p.Manifests[i] = manifest
		}
	}
	for i := range Grants {
		p.Manifests = append(p.Manifests, d.Grant(fmt.Sprint("g", i), withTerms))
	}
	return p
}

// Grants is how many WithGrants adds.
const Grants = 4

// Addresses are those that terms can tell apart. The first is unknown.
func Addresses() []string { return []string{"", "10.1.2.3", "10.2.2.3", "192.0.2.1"} }

// ABACLine makes a line of an ABAC file.
func (d Dice) ABACLine() string {
	return fmt.Sprintf(`{"apiVersion": "abac.authorization.kubernetes.io/v1beta1", "kind": "Policy", "spec": `+
		`{"user": %q, "group": %q, "readonly": %s, "namespace": %q, "apiGroup": %q, "resource": %q, "nonResourcePath": %q}}`,
		d.One("- u u *"), d.One("- - g"), d.One("true false"), d.One("- n1 *"), d.One("- *"), d.One("- pods *"), d.One("- - /a/*"))
}

// Policy makes a whole policy.
func (d Dice) Policy() Policy {
	p := Policy{ABAC: []string{d.ABACLine()}}
	for i := range Objects {
		p.Manifests = append(p.Manifests, d.Manifest(i))
	}
	return p
}

func (p Policy) String() string {
	return fmt.Sprintf("# A team owns %q.\n%s", p.TeamOwns, strings.Join(slices.Concat(p.Manifests, p.ABAC), "\n---\n"))
}

// Write saves the policy in a directory, and returns its ABAC file.
func (p Policy) Write(dir string) (string, error) {
	abacFile := filepath.Join(dir, "abac.jsonl")
	if err := os.WriteFile(abacFile, []byte(strings.Join(p.ABAC, "\n")), 0o644); err != nil {
		return "", err
	}
	manifests := p.Manifests
	if p.TeamOwns != "" {
		var err error
		if manifests, err = p.writeTeam(dir); err != nil {
			return "", err
		}
	}
	return abacFile, os.WriteFile(filepath.Join(dir, File), []byte(strings.Join(manifests, "\n---\n")), 0o644)
}

// Users returns every user that a policy can tell from the others.
func Users() []attributes.User {
	users := []attributes.User{builtin.Anonymous()}
	for _, base := range []attributes.User{
		{Name: "u"}, {Name: "stranger"}, {Name: "u", Groups: []string{"system:serviceaccounts"}},
		builtin.ServiceAccount("n1", "s"), builtin.ServiceAccount("n1", "stranger"),
	} {
		for _, groups := range [][]string{nil, {"g"}, {"h"}, {"g", "h"}} {
			users = append(users, builtin.Authenticated(attributes.User{Name: base.Name, Groups: slices.Concat(base.Groups, groups)}))
		}
	}
	return users
}

// Questions returns every question that a policy can tell from the others.
func Questions() []attributes.Attributes {
	var all []attributes.Attributes
	for _, verb := range []string{"get", "list", "watch", "delete", "patch"} {
		for _, path := range []string{"/a", "/a/", "/a/b", "/a/b/", "/a/z", "/z"} {
			all = append(all, attributes.Attributes{Verb: verb, Path: path})
		}
		a := attributes.Attributes{ResourceRequest: true, Verb: verb, APIVersion: "v1"}
		for _, a.Namespace = range []string{"", "n1", "n2", "n3", "m", "z"} {
			for _, a.APIGroup = range []string{"", "apps", "z"} {
				for _, a.Resource = range []string{"pods", "jobs", "nodes", "z"} {
					for _, a.Subresource = range []string{"", "log", "z"} {
						for _, a.Name = range []string{"", "x", "xz", "z"} {
							all = append(all, a)
						}
					}
				}
			}
		}
	}
	return all
}

// Request makes a random method and target.
func (d Dice) Request() (method, target string) {
	if d.IntN(5) == 0 {
		return d.One("GET DELETE"), d.One("/a /a/ /a/b /z")
	}
	return d.One("GET GET DELETE PATCH"), d.One("/api/v1 /api/v1 /apis/apps/v1") + d.One("- /namespaces/n1 /namespaces/n2") + d.One("/pods /jobs") + d.One("- ?watch=1 /x /z /x/log")
}
