package openapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

// level is how much a role allows. The writer may read too.
type level struct {
	name  string
	verbs []string
}

var levels = []level{
	{"reader", []string{"get", "list", "options"}},
	{"writer", []string{"get", "list", "options", "create", "update", "patch", "delete", "deletecollection", "trace"}},
}

type clusterRole struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct {
		Name   string
		Labels labels `yaml:",omitempty"`
	} `yaml:",flow"`
	Aggregation struct {
		Selectors []selector `yaml:"clusterRoleSelectors"`
	} `yaml:"aggregationRule,omitempty"`
	Rules []rule `yaml:",omitempty"`
}

type labels map[string]string

type selector struct {
	MatchLabels labels `yaml:"matchLabels"`
}

type rule struct {
	APIGroups        []string `yaml:"apiGroups"`
	Resources, Verbs []string
}

func newRole(name string) clusterRole {
	role := clusterRole{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole"}
	role.Metadata.Name = name
	return role
}

// formatRoles grants just what the routes ask for: by a role for each tag and level, and by a
// role for each level that aggregates those. Without any tags, the latter hold the rules.
// The roles of adminTags stand apart.
func formatRoles(needs []*need, adminTags map[string]bool, group string) string {
	byTag := map[string][]*need{}
	for _, n := range needs {
		if len(n.of.tags) == 0 {
			byTag[""] = append(byTag[""], n)
		}
		for _, tag := range n.of.tags {
			byTag[tag] = append(byTag[tag], n)
		}
	}
	// The label holds the group, so that the roles of one API never join another's.
	label := func(l level) labels { return labels{group + "/aggregate-to-" + l.name: "true"} }

	var roles []string
	tagged := slices.ContainsFunc(needs, func(n *need) bool { return len(n.of.tags) > 0 })
	for _, l := range levels {
		role := newRole(group + "-" + l.name)
		if tagged {
			role.Aggregation.Selectors = []selector{{label(l)}}
		} else {
			role.Rules = l.rules(needs, group)
		}
		roles = append(roles, document.Format(role))
	}
	if tagged {
		tags := slices.Sorted(maps.Keys(byTag))
		names := roleNames(tags, byTag)
		for _, tag := range tags {
			for _, l := range levels {
				// No group has a colon, so the tag "admin" of "shop" cannot replace a role of "shop-admin".
				role := newRole(group + ":" + names[tag] + "-" + l.name)
				switch role.Rules = l.rules(byTag[tag], group); {
				case len(role.Rules) == 0:
				case adminTags[tag]:
					roles = append(roles, "# For administrators, so "+group+"-"+l.name+" does not include this role.\n"+document.Format(role))
				default:
					role.Metadata.Labels = label(l)
					roles = append(roles, document.Format(role))
				}
			}
		}
	}
	return strings.Join(roles, "---\n")
}

func (l level) rules(needs []*need, group string) (rules []rule) {
	asked := map[string][]string{}
	for _, n := range needs {
		if slices.Contains(l.verbs, n.verb) {
			asked[n.fullResource()] = append(asked[n.fullResource()], n.verb)
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(asked)) {
		granted := slices.DeleteFunc(slices.Clone(l.verbs), func(verb string) bool { return !slices.Contains(asked[resource], verb) })
		rules = append(rules, rule{[]string{group}, []string{resource}, granted})
	}
	return rules
}

var tagWord = regexp.MustCompile(`[\pL\pM\pN]+`)

// roleNames gives each tag its part of a role's name. Tags that would share one each get a
// digest, not a number, so that a change to the document cannot hand a bound role to another tag.
func roleNames(tags []string, byTag map[string][]*need) map[string]string {
	names, count := map[string]string{}, map[string]int{}
	for _, tag := range tags {
		names[tag] = cmp.Or(strings.Join(tagWord.FindAllString(strings.ToLower(tag), -1), "-"), "untagged")
		count[names[tag]]++
	}
	for _, tag := range tags {
		if name := names[tag]; count[name] > 1 {
			digest := sha256.Sum256([]byte(tag))
			names[tag] = fmt.Sprintf("%s.%x", name, digest[:4])
			byTag[tag][0].of.at.Warnf("the tag %q is not the only one to give the name %q, so its roles are named after %q", tag, name, names[tag])
		}
	}
	return names
}
