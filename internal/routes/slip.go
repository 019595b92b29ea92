package routes

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// slip is a part of a match that can be read as it stands, but was likely meant otherwise.
type slip struct {
	at      document.Value
	message string
	// route is the one that would miss its requests, and meant is the match that would not.
	route *Route
	meant Match
}

// otherNotation is a whole segment that a shell or a web framework takes for a variable: :id, <id>, <int:id> or $id.
var otherNotation = regexp.MustCompile(`^(?:[:$]([\w.-]+)|<(?:\w+:)?(\w+)>)$`)

func variableIn(segment string) string {
	if !strings.ContainsAny(segment, ":$<") {
		return ""
	}
	if match := otherNotation.FindStringSubmatch(segment); match != nil {
		return match[1] + match[2]
	}
	return ""
}

func findSlips(match document.Value, r *Route) (slips []slip) {
	fields, meant := match.Quietly().Fields(), r.Match
	meant.Path, meant.Methods = slices.Clone(meant.Path), slices.Clone(meant.Methods)
	// The position of a segment as it is written tells ":id" from "%3Aid".
	written := strings.Split(strings.Trim(fields.Get("path").Text(), "/"), "/")
	for i, segment := range written {
		// OData has segments such as $metadata.
		if name, at := variableIn(segment), len(meant.Path)-len(written)+i; name != "" && segment[0] != '$' && at >= 0 {
			meant.Path[at] = Segment{Variable: name}
			message := fmt.Sprintf("%s is a literal segment: a variable is written {%s}, and this text %%%X%s", segment, name, segment[0], segment[1:])
			slips = append(slips, slip{at: match.Fields().Get("path"), message: message})
		}
	}
	for _, method := range r.Match.Methods {
		known := strings.Fields(knownMethods)
		if slices.Contains(known, method) {
			continue
		}
		if nearest := problem.Nearest(method, known[:ownMethods]); nearest != "" {
			meant.Methods = append(meant.Methods, nearest)
			slips = append(slips, slip{at: match.Fields().Get("methods"), message: fmt.Sprintf("%s is no standard method (did you mean %q?)", method, nearest)})
		}
	}
	for i := range slips {
		slips[i].route, slips[i].meant = r, meant
	}
	return slips
}

// report warns if the missed requests are refused. It is an error if they fall to another route.
func (s slip) report(m *Map) {
	for _, other := range m.Routes {
		takesOver := other.position > s.route.position || other != s.route && s.meant.claims()
		if takesOver && !s.route.Public && s.meant.Overlaps(&other.Match) {
			s.at.Errorf("%s; as it stands, the route %s decides the requests that were meant", s.message, other.Name)
			return
		}
	}
	s.at.Warnf("%s", s.message)
}

// checkNotation refuses ${tenant} or :tenant for {tenant}. The check would be about other text, which no deny rule names.
func (b builder) checkNotation(v document.Value) {
	for segment := range strings.SplitSeq(v.Text(), "/") {
		name := variableIn(segment)
		if _, after, found := strings.Cut(segment, "${"); found {
			name, _, _ = strings.Cut(after, "}")
		}
		if _, isPlaceholder := b.input(name); isPlaceholder {
			v.Errorf("a placeholder is written {%s}, with no other mark: in %q the mark is plain text", name, segment)
		}
	}
}
