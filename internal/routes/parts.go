package routes

import "slices"

// Parts returns the routes of each map that m is joined from. Only those of one map can take a request from each other.
// Kubernetes' grammar, where it is in use, comes as the one route that it amounts to. m may be nil.
func Parts(m *Map) (parts [][]*Route) {
	if m != nil && m.joined == nil {
		return [][]*Route{m.Routes}
	}
	if m == nil || m.joined.isKubernetes(m.joined.platform) {
		match := Match{Path: []Segment{{Variable: "rest", Rest: true}}}
		parts = append(parts, []*Route{{Name: "(no route map)", Match: match, Kubernetes: &Kubernetes{Selectors: true}}})
	}
	if m != nil {
		parts = append(parts, m.joined.parts...)
	}
	return parts
}

// Of returns the routes of all Parts.
func Of(m *Map) []*Route {
	parts := Parts(m)
	if len(parts) == 1 {
		return parts[0]
	}
	return slices.Concat(parts...)
}

// Maps tells whether a host's requests go by routes, and not by Kubernetes' grammar for want of any. m may be nil.
func (m *Map) Maps(host string) bool {
	return m != nil && (m.joined == nil || !m.joined.isKubernetes(m.joined.platform) || m.TeamAt(host) != "")
}

// MissingMark takes a plan's Values. It returns the team whose mark the request was refused for lacking, or nothing. m may be nil.
func (m *Map) MissingMark(host string, values map[string][]string) string {
	if marks := values[markPlace]; len(marks) == 1 && marks[0] != m.TeamAt(host) {
		return m.TeamAt(host)
	}
	return ""
}
