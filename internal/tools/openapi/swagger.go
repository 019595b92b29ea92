package openapi

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// swagger has what is read from a Swagger 2 document only.
type swagger struct {
	// shared has the document's own parameters, by the $ref that leads to each.
	shared map[string]document.Value
}

func newSwagger(root document.Fields) *swagger {
	s := &swagger{shared: map[string]document.Value{}}
	pointer := strings.NewReplacer("~", "~0", "/", "~1")
	for _, field := range root.Get("parameters").Fields().All {
		s.shared["#/parameters/"+pointer.Replace(field.Name)] = field.Value
	}
	return s
}

// readPatterns notes the pattern of each path parameter in a list.
func (s *swagger) readPatterns(list document.Value, into map[string]string) {
	for _, item := range list.Items() {
		fields := item.Fields()
		// One in another file stays unread, and so matches a single segment.
		if shared, ok := s.shared[fields.Get("$ref").Text()]; ok {
			fields = shared.Fields()
		}
		places := []string{"path", "query", "header", "formData", "body"}
		switch pattern, in := fields.Get("pattern"), fields.Get("in"); {
		case !pattern.Present():
		case in.Text() == "path":
			into[fields.Get("name").FreeText()] = pattern.FreeText()
		case !slices.Contains(places, in.Text()):
			in.Warnf("%q is no place for a parameter, so its pattern is not read%s", in.Text(), problem.Suggest(in.Text(), places))
		}
	}
}

// path returns an operation's own path, given the patterns that were written in its template.
func (s *swagger) path(p path, written map[string]string, o *operation) path {
	patterns := maps.Clone(written)
	for _, list := range o.parameters {
		s.readPatterns(list, patterns)
	}
	return spellOut(p, patterns, o.at)
}

// resourceName fits a pattern such as "shelves/[^/]+/books/[^/]+", once each "[^/]+" is a star.
var resourceName = regexp.MustCompile(`^([\w-]+|\*)(/([\w-]+|\*))+$`)

// spellOut replaces each parameter that holds a whole resource name, as grpc-gateway writes
// them, by the segments of that name. Each new parameter is named after the segment before it.
func spellOut(p path, patterns map[string]string, at document.Value) path {
	var spelt path
	for _, s := range p {
		pattern := patterns[s.text]
		starred := strings.ReplaceAll(pattern, "[^/]+", "*")
		if s.kind != variable && s.kind != custom || strings.Contains(pattern, "*") || !resourceName.MatchString(starred) {
			if s.kind != literal && strings.Contains(strings.ReplaceAll(pattern, "[^/", ""), "/") {
				at.Warnf("the pattern of {%s} has a slash, but its route matches one segment there: review it", escape(s.text))
			}
			spelt = append(spelt, s)
			continue
		}
		name := s.text
		for text := range strings.SplitSeq(starred, "/") {
			if text == "*" {
				spelt = append(spelt, segment{kind: variable, text: name})
			} else {
				spelt, name = append(spelt, segment{kind: literal, text: text}), text
			}
		}
		if last := &spelt[len(spelt)-1]; last.kind == literal {
			last.text += s.method
		} else {
			last.kind, last.method = s.kind, s.method
		}
	}
	return spelt
}

// starredParameter is how older versions of grpc-gateway write such a name: "{name=shelves/*}".
var starredParameter = regexp.MustCompile(`\{([^{}=]+)=([^{}]+)\}`)

// takePatterns moves the patterns out of a path.
func takePatterns(template string) (string, map[string]string) {
	patterns := map[string]string{}
	for _, match := range starredParameter.FindAllStringSubmatch(template, -1) {
		patterns[match[1]] = strings.NewReplacer("**", ".+", "*", "[^/]+").Replace(match[2])
	}
	return starredParameter.ReplaceAllString(template, "{$1}"), patterns
}
