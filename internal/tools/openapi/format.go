package openapi

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z/][A-Za-z0-9_./-]*$`)
	// keyword holds YAML 1.1's too, which kubectl reads.
	keyword = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n)$`)
)

// scalar quotes whatever YAML would not read back as that text.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.QuoteToASCII(text)
}

func formatRoutes(routes []route, group string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "apiVersion: %s\nkind: RouteMap\nroutes:\n", document.OwnAPIVersion)
	for _, r := range routes {
		fmt.Fprintf(&out, "- name: %s\n  match: {methods: [%s], path: %s}\n", scalar(r.name), r.method, scalar(r.path))
		if len(r.checks) == 0 {
			out.WriteString("  public: true\n")
			continue
		}
		out.WriteString("  require:\n")
		for _, c := range r.checks {
			fmt.Fprintf(&out, "  - {verb: %s, apiGroup: %s, resource: %s", c.verb, scalar(group), scalar(c.resource))
			for _, field := range [][2]string{{"subresource", c.subresource}, {"namespace", c.namespace}, {"name", c.name}} {
				if field[1] != "" {
					fmt.Fprintf(&out, ", %s: %s", field[0], scalar(field[1]))
				}
			}
			out.WriteString("}\n")
		}
	}
	return out.String()
}

// formatRoles grants just what the routes ask for. The writer may read too.
func formatRoles(routes []route, group string) string {
	reads := []string{"get", "list", "options"}
	writes := []string{"create", "update", "patch", "delete", "deletecollection", "trace"}
	return formatRole(routes, group, "reader", reads) + "---\n" + formatRole(routes, group, "writer", slices.Concat(reads, writes))
}

func formatRole(routes []route, group, role string, verbs []string) string {
	asked := map[string][]string{}
	for _, r := range routes {
		for _, c := range r.checks {
			if resource := strings.TrimSuffix(c.resource+"/"+c.subresource, "/"); slices.Contains(verbs, c.verb) {
				asked[resource] = append(asked[resource], c.verb)
			}
		}
	}
	var rules strings.Builder
	for _, resource := range slices.Sorted(maps.Keys(asked)) {
		granted := slices.DeleteFunc(slices.Clone(verbs), func(verb string) bool { return !slices.Contains(asked[resource], verb) })
		fmt.Fprintf(&rules, "\n- {apiGroups: [%s], resources: [%s], verbs: [%s]}", scalar(group), scalar(resource), strings.Join(granted, ", "))
	}
	if len(asked) == 0 {
		rules.WriteString(" []")
	}
	return fmt.Sprintf("apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: %s}\nrules:%s\n", scalar(group+"-"+role), &rules)
}
