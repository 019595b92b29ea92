package routes

import (
	"slices"
	"strings"
)

// normalizeHost drops case, port and trailing dots. It returns false for what a
// proxy or a backend might take for some other host.
func normalizeHost(host string) (string, bool) {
	if i := strings.LastIndexByte(host, ':'); i >= 0 && strings.Trim(host[i+1:], "0123456789") == "" {
		host = host[:i]
	}
	allowed := "-_."
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		allowed = "[]:."
	}
	sound := len(host) <= 255 && !strings.ContainsFunc(host, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(allowed, r)
	})
	return strings.TrimRight(strings.ToLower(host), "."), sound && !strings.HasPrefix(host, ".")
}

func isVariableLabel(label string) bool { return strings.HasPrefix(label, "{") }

// hostForm tells which labels of a host are variables.
type hostForm []bool

func formOf(host string) (form hostForm) {
	for label := range strings.SplitSeq(host, ".") {
		form = append(form, isVariableLabel(label))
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
