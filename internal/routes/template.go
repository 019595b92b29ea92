package routes

import (
	"slices"
	"strings"
)

// Template is text with placeholders. The zero value is the empty text.
type Template []Part

// Part is a Literal, or else the route's Input at that position.
type Part struct {
	Literal string
	Input   int
}

// fill takes one value for each of the route's inputs.
func (t Template) fill(values []string) string {
	text := ""
	for _, part := range t {
		if part.Literal != "" {
			text += part.Literal
		} else {
			text += values[part.Input]
		}
	}
	return text
}

// lengthOf is how many bytes fill would return for all the templates.
func lengthOf(values []string, templates ...Template) (length int) {
	for _, t := range templates {
		for _, part := range t {
			if length += len(part.Literal); part.Literal == "" {
				length += len(values[part.Input])
			}
		}
	}
	return length
}

func (t Template) varies() bool {
	return slices.ContainsFunc(t, func(part Part) bool { return part.Literal == "" })
}

// Fixed returns the text of a template without placeholders.
func (t Template) Fixed() (string, bool) {
	if t.varies() {
		return "", false
	}
	return t.fill(nil), true
}

// Format returns the template as it is written.
func (r *Route) Format(t Template) string {
	names := make([]string, len(r.Inputs))
	for i, in := range r.Inputs {
		names[i] = "{" + in.String() + "}"
	}
	return t.fill(names)
}

// CanFill tells whether some request could make the template that text. It may
// err towards true: it knows patterns only for a placeholder that stands alone.
func (r *Route) CanFill(t Template, text string) bool {
	if fixed, ok := t.Fixed(); ok {
		return fixed == text
	}
	return len(t) > 1 || r.Inputs[t[0].Input].check(text) == nil
}

// inputsOf returns the positions of the inputs that the templates use, each once.
func inputsOf(templates ...Template) []int {
	var inputs []int
	for _, t := range templates {
		for _, part := range t {
			if part.Literal == "" && !slices.Contains(inputs, part.Input) {
				inputs = append(inputs, part.Input)
			}
		}
	}
	return inputs
}

func (q *Requirement) templates() []Template {
	return []Template{q.Verb, q.APIGroup, q.Version, q.Resource, q.Subresource, q.Namespace, q.Name, q.NonResourceURL}
}

// parseTemplate asks resolve what each "{name}" is. It returns false if the braces do not pair up.
func parseTemplate(text string, resolve func(name string) Template) (Template, bool) {
	var t Template
	for text != "" {
		literal, rest, opened := strings.Cut(text, "{")
		name, rest, closed := strings.Cut(rest, "}")
		if opened != closed || strings.Contains(literal, "}") || strings.Contains(name, "{") {
			return nil, false
		}
		if literal != "" {
			t = append(t, Part{Literal: literal})
		}
		if opened {
			t = append(t, resolve(name)...)
		}
		text = rest
	}
	return t, true
}
