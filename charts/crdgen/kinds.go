package main

import (
	"fmt"
	"maps"
)

// kind has what a CRD says beyond its JSON Schema.
type kind struct {
	name, scope string
	columns     []column
	// additions are by path.
	additions map[string]addition
}

type addition struct {
	rules []rule
	// maxItems and maxLength let the API server bound the cost of a rule.
	maxItems, maxLength int
	// firstItemsOnly is for a list that may be too long for that bound. Our server checks the other items.
	firstItemsOnly bool
	// takesNull marks an object in which our server reads a null as a key that is left out, as RBAC does.
	// keepsNull marks a key of one for which it does not.
	takesNull, keepsNull bool
}

// text prints a list whole, as JSON: a path with [*] would print only its first item.
// It is for times too, since a "date" column prints one in the future as <invalid>.
func text(name, path string) column { return column{Name: name, Type: "string", Path: path} }

func wide(name, path string) column {
	return column{Name: name, Type: "string", Path: path, Priority: 1}
}

func kinds() []kind {
	return []kind{
		{name: "Team", scope: "Cluster", columns: []column{
			text("Namespaces", ".spec.namespaces"), text("Hosts", ".spec.hosts"), text("Max-Role", ".spec.maxRole"), wide("Allow-Routes", ".spec.allowRoutes"),
		}},
		{name: "Grant", scope: "Namespaced", additions: withTerms(map[string]addition{
			".spec.roleRef":               {takesNull: true},
			".spec.rules[].resourceNames": {keepsNull: true},
		}), columns: []column{
			text("Subjects", ".spec.subjects"), text("Role", ".spec.roleRef.name"), text("Expires", ".spec.expires"),
			wide("Not-Before", ".spec.notBefore"), wide("Namespaces", ".spec.namespaces"), wide("Rules", ".spec.rules"), wide("Condition", ".spec.condition"),
		}},
		{name: "DenyRule", scope: "Namespaced", additions: withTerms(map[string]addition{".spec.exceptSubjects[]": subject()}), columns: []column{
			text("Subjects", ".spec.subjects"), text("Expires", ".spec.expires"), text("Message", ".spec.message"),
			wide("Except", ".spec.exceptSubjects"), wide("Namespaces", ".spec.namespaces"), wide("Rules", ".spec.rules"), wide("Condition", ".spec.condition"),
		}},
		{name: "RouteMap", scope: "Namespaced", additions: map[string]addition{
			".routes[].require":     {firstItemsOnly: true},
			".routes[].requireAny":  {firstItemsOnly: true},
			".routes[].filter.keep": {firstItemsOnly: true},
		}, columns: []column{text("First-Route", ".routes[0].name"), text("First-Hosts", ".routes[0]..hosts")}},
	}
}

// withTerms adds what a Grant and a DenyRule have in common.
func withTerms(own map[string]addition) map[string]addition {
	const (
		// CEL reads only this spelling of a time. Our server compares the others.
		plainTime = `r'^\d{4}-\d\d-\d\dT([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)$'`
		// mostRanges is more than fit in the largest object that etcd takes by default.
		mostRanges   = 140_000
		longestRange = len("ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255/128")
		longestTime  = 256
	)
	all := map[string]addition{
		".spec": {rules: []rule{{
			fmt.Sprintf("!has(self.notBefore) || !has(self.expires) || !self.notBefore.matches(%[1]s) || !self.expires.matches(%[1]s) || "+
				"timestamp(self.expires) > timestamp(self.notBefore)", plainTime),
			"expires is not after notBefore",
		}}},
		".spec.notBefore":    {maxLength: longestTime},
		".spec.expires":      {maxLength: longestTime},
		".spec.subjects[]":   subject(),
		".spec.sourceRanges": {maxItems: mostRanges},
		".spec.sourceRanges[]": {maxLength: longestRange, rules: []rule{{
			"isCIDR(self) && cidr(self) == cidr(self).masked()", "write a network such as 10.0.0.0/8, or one address such as 10.0.0.1/32",
		}}},
		".spec.rules[]": {takesNull: true, rules: []rule{{
			fmt.Sprintf("%s ? !(%[2]s || %[3]s || %s) : %[2]s && %[3]s", filled("nonResourceURLs"), filled("apiGroups"), filled("resources"), filled("resourceNames")),
			"a rule has either apiGroups and resources, or nonResourceURLs",
		}}},
	}
	maps.Copy(all, own)
	return all
}

func subject() addition {
	return addition{takesNull: true, rules: []rule{{
		"self.name != '*'", `"*" is not a wildcard in a subject: use the groups system:authenticated and system:unauthenticated`,
	}}}
}
