package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"strconv"

	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
)

// String returns the match in a line.
func (m *Match) String() string {
	text := cmp.Or(strings.Join(m.Methods, ","), "any method") + " /" + m.Path.String()
	if m.Preflight {
		text += " (preflight)"
	}
	if len(m.Hosts) > 0 {
		text += " on " + strings.Join(slices.Sorted(slices.Values(m.Hosts)), ",")
	}
	for _, s := range m.Selectors {
		text += fmt.Sprintf(" with %s=%s", s.Place, s.Value)
	}
	return text
}

// Action returns in a line all that the route does with a request that it matches.
func (r *Route) Action() string {
	needs := r.describe(r.Requirements)
	var options []string
	add := func(set bool, format string, args ...any) {
		if set {
			options = append(options, fmt.Sprintf(format, args...))
		}
	}
	for _, in := range r.Inputs {
		add(in.Separator != "", "split {%s} at %q", in, in.Separator)
		for _, pattern := range in.Patterns {
			add(true, "admit {%s} if it matches %s", in, pattern)
		}
	}
	for _, header := range r.SetHeaders {
		add(true, "set %s: %s", header.Name, r.Format(header.Value))
	}
	if f := r.Filter; f != nil {
		add(true, "filter %s by %s", f.Items, r.describeKeep())
		add(len(f.Pass) > 0, "filter passes %s", strings.Join(slices.Sorted(slices.Values(f.Pass)), ","))
	}
	add(len(r.Scopes) > 0, "scopes %s", strings.Join(slices.Sorted(slices.Values(r.Scopes)), " "))
	add(r.Audience != "", "audience %s", r.Audience)
	add(r.IgnoreOtherCredentials, "other credentials ignored")
	add(r.KeepCredential, "credential kept")
	add(r.Match.GRPC, "gRPC")
	add(r.StreamsOutlive, "streams outlive their access")
	add(r.Protocol != "", "protocol %s", r.Protocol)
	add(r.DryRun, "dry run")
	add(r.AllowEncodedSlash, "encoded slashes")
	add(r.CaseSensitive, "case-sensitive")
	add(r.Form == formIgnore, "form ignored")
	add(r.Form == formURLEncoded, "no multipart body")
	slices.Sort(options)

	need := "require " + strings.Join(needs, " and ")
	switch {
	case r.Public:
		need = "public"
	case r.Kubernetes != nil:
		need = fmt.Sprintf("kubernetes (strip %d segments, selectors %t)", r.Kubernetes.Strip, r.Kubernetes.Selectors)
	case r.RequireAny:
		need = "require " + strings.Join(needs, " or ")
	}
	return strings.Join(append([]string{need}, options...), "; ")
}

// describe returns each requirement in words, sorted.
func (r *Route) describe(requirements []Requirement) (needs []string) {
	for i := range requirements {
		var fields []string
		for j, t := range requirements[i].templates() {
			if len(t) > 0 {
				key := []string{"verb", "apiGroup", "version", "resource", "subresource", "namespace", "name", "nonResourceURL"}[j]
				fields = append(fields, key+"="+r.Format(t))
			}
		}
		for _, p := range requirements[i].Properties {
			text := "{" + Place{fromBody, p.Field}.String() + "}"
			if p.Field == "" {
				text = strconv.Quote(r.Format(p.Text))
			}
			fields = append(fields, "properties."+p.Name+"="+text)
		}
		needs = append(needs, "("+strings.Join(fields, " ")+")")
	}
	slices.Sort(needs)
	return needs
}

func (r *Route) describeKeep() string { return strings.Join(r.describe(r.Filter.Keep), " and ") }

// Anonymized returns the route with its variables named by position, so that
// two routes which differ only in those names describe themselves alike.
func (r *Route) Anonymized() *Route {
	names := map[string]string{"": ""}
	rename := func(variable string) string {
		if _, known := names[variable]; !known {
			names[variable] = fmt.Sprint(len(names))
		}
		return names[variable]
	}
	renameIn := func(shape Shape) Shape {
		shape = slices.Clone(shape)
		for i := range shape {
			shape[i].Variable = rename(shape[i].Variable)
		}
		return shape
	}
	renamed := *r
	m := &renamed.Match
	m.Path, m.Selectors, m.Hosts, renamed.Inputs = renameIn(m.Path), slices.Clone(m.Selectors), slices.Clone(m.Hosts), slices.Clone(r.Inputs)
	for i := range m.Selectors {
		m.Selectors[i].Value = renameIn(m.Selectors[i].Value)
	}
	for i, host := range m.Hosts {
		labels := strings.Split(host, ".")
		for j, label := range labels {
			if hosts.IsVariable(label) {
				labels[j] = "{" + rename(strings.Trim(label, "{}")) + "}"
			}
		}
		m.Hosts[i] = strings.Join(labels, ".")
	}
	for i := range renamed.Inputs {
		renamed.Inputs[i].Variable = rename(renamed.Inputs[i].Variable)
	}
	return &renamed
}

// Overlaps tells whether some request matches both. It may err towards true.
func (m *Match) Overlaps(other *Match) bool {
	share := func(a, b []string, overlap func(x, y string) bool) bool {
		return len(a) == 0 || len(b) == 0 || slices.ContainsFunc(a, func(x string) bool {
			return slices.ContainsFunc(b, func(y string) bool { return overlap(x, y) })
		})
	}
	for _, s := range m.Selectors {
		if theirs := other.selector(s.Place); theirs != nil && !s.Value.overlaps(theirs.Value) {
			return false
		}
	}
	return share(m.Hosts, other.Hosts, hostsOverlap) && share(m.Methods, other.Methods, strings.EqualFold) && m.Path.overlaps(other.Path)
}

func hostsOverlap(a, b string) bool {
	backwards := func(host string) (shape Shape) {
		for _, label := range slices.Backward(strings.Split(host, ".")) {
			switch {
			case label == "*":
				shape = append(shape, Segment{Variable: label}, Segment{Variable: label, Rest: true})
			case hosts.IsVariable(label):
				shape = append(shape, Segment{Variable: label})
			default:
				shape = append(shape, Segment{Literal: label})
			}
		}
		return shape
	}
	return backwards(a).overlaps(backwards(b))
}

func (s Shape) overlaps(other Shape) bool {
	differ := func(a, b Segment) bool { return a.Variable == "" && b.Variable == "" && a.Literal != b.Literal }
	if a, b := s.customMethod(), other.customMethod(); a != "" && b != "" && a != b {
		return false
	}
	for a, b := s, other; len(a) > 0 && len(b) > 0 && !a[len(a)-1].Rest && !b[len(b)-1].Rest; a, b = a[:len(a)-1], b[:len(b)-1] {
		if differ(a[len(a)-1], b[len(b)-1]) {
			return false
		}
	}
	for a, b := s, other; ; a, b = a[1:], b[1:] {
		switch {
		case len(a) > 0 && a[0].Rest, len(b) > 0 && b[0].Rest:
			return true
		case len(a) == 0 || len(b) == 0:
			return len(a) == len(b)
		case differ(a[0], b[0]):
			return false
		}
	}
}

// ActsAs tells whether the routes do the same with a request that both match. It may err towards false.
func (r *Route) ActsAs(other *Route) bool {
	// A route that comes first without the other's claims refuses the requests that the other would take.
	samePlace := func(x, y Selector) bool { return x.Place == y.Place }
	if !slices.EqualFunc(r.Match.Selectors, other.Match.Selectors, samePlace) || r.Match.Path.customMethod() != other.Match.Path.customMethod() {
		return false
	}
	a, b := r.Anonymized(), other.Anonymized()
	usesVariables := slices.ContainsFunc(r.Inputs, func(in Input) bool { return in.Variable != "" })
	// The same words take other parts of a request where the variables stand in other places.
	return a.Action() == b.Action() && (!usesVariables || a.Match.variablePlaces() == b.Match.variablePlaces())
}

// variablePlaces says where they stand, and leaves out the literals.
func (m *Match) variablePlaces() string {
	placed := Match{Path: slices.Clone(m.Path)}
	for i := range placed.Path {
		if placed.Path[i].Variable == "" {
			placed.Path[i].Literal = "-"
		}
	}
	for _, s := range m.Selectors {
		if slices.ContainsFunc(s.Value, func(segment Segment) bool { return segment.Variable != "" }) {
			placed.Selectors = append(placed.Selectors, s)
		}
	}
	if strings.Contains(strings.Join(m.Hosts, ""), "{") {
		placed.Hosts = m.Hosts
	}
	return placed.String()
}
