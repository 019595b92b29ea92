package openapi

import (
	"fmt"
	"regexp"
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
		if len(r.needs) == 0 {
			out.WriteString("  public: true\n")
			continue
		}
		out.WriteString("  require:\n")
		for _, c := range r.checks() {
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
