package routes

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

// maxProperties is for one check.
const maxProperties = 64

// Property is a value that a check gives to conditions. It has a Field or a Text.
type Property struct {
	Name string
	// Field is the path of a body's field, which keeps its JSON type and may be absent.
	Field string
	Text  Template
}

var (
	propertyName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	wholeField   = regexp.MustCompile(`^\{body\.([^{}]+)\}$`)
)

func (b builder) properties(v document.Value) (all []Property) {
	fields := v.Fields().All
	if v.Written() && len(fields) == 0 || len(fields) > maxProperties {
		v.Errorf("properties needs between 1 and %d entries", maxProperties)
		return nil
	}
	for _, field := range fields {
		if !propertyName.MatchString(field.Name) {
			field.Key.Errorf("a condition could not name the property %q: use letters, digits and _", field.Name)
		}
		p := Property{Name: field.Name}
		if match := wholeField.FindStringSubmatch(field.Value.Quietly().Text()); match == nil {
			if p.Text = b.template(field.Value); len(p.Text) == 0 {
				field.Key.Errorf(`the property %s has no value: write one such as "{body.amount}"`, field.Name)
			}
		} else if _, ok := placeOf(fromBody, match[1]); ok {
			p.Field = match[1]
		} else {
			field.Value.Errorf("unknown placeholder %s", match[0])
		}
		all = append(all, p)
	}
	slices.SortFunc(all, func(a, b Property) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// typedFields are the body's fields that the route's properties have.
func (r *Route) typedFields() (paths []string) {
	for i := range r.Requirements {
		for _, p := range r.Requirements[i].Properties {
			if p.Field != "" && !slices.Contains(paths, p.Field) {
				paths = append(paths, p.Field)
			}
		}
	}
	return paths
}

func (q *Requirement) propertyTexts() (texts []Template) {
	for _, p := range q.Properties {
		texts = append(texts, p.Text)
	}
	return texts
}

// readTyped returns each field's JSON, which is empty for one that is absent.
func (r *matcher) readTyped(paths []string) (map[string]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	typed := map[string]string{}
	for _, path := range paths {
		text, err := r.keyed.typedField(Place{fromBody, path}, r.route.Form != formIgnore)
		if err != nil {
			return nil, err
		}
		typed[path] = text
	}
	// Only once all have passed, since a value that is refused must not be logged.
	for _, path := range paths {
		if r.size += len(typed[path]); r.size > maxCheckBytes {
			return nil, errValuesTooLong
		}
		r.note(Place{fromJSON, path}, []string{typed[path]})
	}
	return typed, nil
}

func (q *Requirement) fillProperties(e *expansion) (all []attributes.Property) {
	for _, p := range q.Properties {
		value := e.typed[p.Field]
		if p.Field == "" {
			quoted, _ := json.Marshal(p.Text.fill(e.chosen)) //nolint:errcheck // Text always encodes.
			value = string(quoted)
		}
		all = append(all, attributes.Property{Name: p.Name, JSON: value})
	}
	return all
}

// typedField lets no query say anything about the field: there it would be text, whatever its type in the body.
func (r *sentValues) typedField(place Place, mayMerge bool) (string, error) {
	if _, err := r.field(place); err != nil {
		return "", err
	}
	text, err := r.body.Typed(place.Key)
	if err == nil && r.bodyType.OnlyASCII && !isPrintableASCII(text) {
		err = errNotASCII
	}
	if err != nil {
		return "", place.fault(err)
	}
	if mayMerge {
		return text, r.checkQueryAgrees(place, nil)
	}
	return text, nil
}

func (from *recordedValues) typedField(place Place, _ bool) (string, error) {
	if list := from.values[Place{fromJSON, place.Key}.String()]; len(list) == 1 {
		return list[0], nil
	}
	return "", place.fault(ErrMissing)
}
