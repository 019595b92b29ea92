package routes

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
)

// hostForm tells which labels of a host are variables.
type hostForm []bool

func formOf(host string) (form hostForm) {
	for label := range strings.SplitSeq(host, ".") {
		form = append(form, hosts.IsVariable(label))
	}
	return form
}

// key is equal for a host of this form and each host that fits it. It is empty if the labels cannot fit.
func (f hostForm) key(host string) string {
	labels := strings.Split(host, ".")
	if len(labels) != len(f) || slices.Contains(labels, "") || strings.HasPrefix(host, "[") {
		return ""
	}
	for i, isVariable := range f {
		if isVariable {
			labels[i] = "{}"
		}
	}
	return strings.Join(labels, ".")
}

// hostLabel returns a variable's label, by the first of the route's hosts that fits.
func (m *Match) hostLabel(variable, host string) []string {
	for _, pattern := range m.Hosts {
		if form := formOf(pattern); form.key(pattern) == form.key(host) {
			i := slices.Index(strings.Split(pattern, "."), "{"+variable+"}")
			return strings.Split(host, ".")[i : i+1]
		}
	}
	return nil
}
