package routes

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// String returns the match in a line.
func (m *Match) String() string {
	var path strings.Builder
	for _, segment := range m.Path {
		switch {
		case segment.Rest:
			path.WriteString("/{" + segment.Variable + "...}")
		case segment.Variable != "":
			path.WriteString("/{" + segment.Variable + "}")
		default:
			path.WriteString("/" + url.PathEscape(segment.Literal))
		}
	}
	text := cmp.Or(strings.Join(m.Methods, ","), "any method") + " " + cmp.Or(path.String(), "/")
	if m.Preflight {
		text += " (preflight)"
	}
	if len(m.Hosts) > 0 {
		text += " on " + strings.Join(slices.Sorted(slices.Values(m.Hosts)), ",")
	}
	return text
}

// Action returns in a line all that the route does with a request that it matches.
func (r *Route) Action() string {
	var needs []string
	for i := range r.Requirements {
		var fields []string
		for j, t := range r.Requirements[i].templates() {
			if len(t) > 0 {
				key := []string{"verb", "apiGroup", "version", "resource", "subresource", "namespace", "name", "nonResourceURL"}[j]
				fields = append(fields, key+"="+r.Format(t))
			}
		}
		needs = append(needs, "("+strings.Join(fields, " ")+")")
	}
	slices.Sort(needs)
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
	add(r.DryRun, "dry run")
	add(r.AllowEncodedSlash, "encoded slashes")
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

// Anonymized returns the route with its path variables named by position, so
// that two routes which differ only in those names describe themselves alike.
func (r *Route) Anonymized() *Route {
	renamed := *r
	renamed.Match.Path, renamed.Inputs = slices.Clone(r.Match.Path), slices.Clone(r.Inputs)
	for i, segment := range r.Match.Path {
		if segment.Variable == "" {
			continue
		}
		renamed.Match.Path[i].Variable = fmt.Sprint(i)
		for j, in := range r.Inputs {
			if in.From == fromPath && in.Key == segment.Variable {
				renamed.Inputs[j].Key = fmt.Sprint(i)
			}
		}
	}
	return &renamed
}

// Overlaps tells whether some request matches both.
func (m *Match) Overlaps(other *Match) bool {
	within := func(host, pattern string) bool { return pattern[0] == '*' && strings.HasSuffix(host, pattern[1:]) }
	share := func(a, b []string) bool {
		return len(a) == 0 || len(b) == 0 || slices.ContainsFunc(a, func(x string) bool {
			return slices.ContainsFunc(b, func(y string) bool { return x == y || within(x, y) || within(y, x) })
		})
	}
	if !share(m.Hosts, other.Hosts) || !share(m.Methods, other.Methods) {
		return false
	}
	for a, b := m.Path, other.Path; ; a, b = a[1:], b[1:] {
		switch {
		case len(a) > 0 && a[0].Rest, len(b) > 0 && b[0].Rest:
			return true
		case len(a) == 0 || len(b) == 0:
			return len(a) == len(b)
		case a[0].Variable == "" && b[0].Variable == "" && a[0].Literal != b[0].Literal:
			return false
		}
	}
}

// Restore puts the values of a Plan back into a request that has only a path.
func Restore(request *attributes.Request, values map[string][]string) {
	query := url.Values{}
	for name, list := range values {
		from, key, _ := strings.Cut(name, ".")
		for _, value := range list {
			switch from {
			case fromQuery:
				query.Add(key, value)
			case fromHeader:
				request.Headers = append(request.Headers, attributes.Header{Name: key, Value: value})
			case fromContext:
				if request.Context == nil {
					request.Context = map[string]string{}
				}
				request.Context[key] = value
			}
		}
	}
	if len(query) > 0 {
		request.Target += "?" + query.Encode()
	}
}
