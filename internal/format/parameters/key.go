package parameters

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// outline is what is left of a key once all is gone that some backend ignores or rewrites: case,
// and whatever is no letter or digit. Keys are unrelated only if their outlines differ.
type outline struct {
	letters string
	// ends are the places in letters where a nested name may start, as in a[b] and a.b.
	ends []int
	// A leading "_" counts, since _id is not id. PHP also makes one of a leading "." or "[".
	mayHaveUnderscore, mayLackUnderscore bool
}

func outlineOf(key string) outline {
	start := strings.IndexFunc(key, isLetter)
	if start < 0 {
		start = len(key)
	}
	lead, name := key[:start], key[start:]
	o := outline{letters: name, mayHaveUnderscore: strings.ContainsAny(lead, "_.["), mayLackUnderscore: !strings.Contains(lead, "_")}
	if !strings.ContainsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return o
	}
	var letters strings.Builder
	for _, r := range name {
		switch {
		case isLetter(r):
			letters.WriteRune(unicode.ToLower(unicode.ToUpper(r)))
		case r != '_' && r != '-' && (o.ends == nil || o.ends[len(o.ends)-1] < letters.Len()):
			o.ends = append(o.ends, letters.Len())
		}
	}
	o.letters = letters.String()
	return o
}

func isLetter(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// liesIn tells whether the key could be the other one, or nested in it.
func (o outline) liesIn(other outline) bool {
	alike := o.mayHaveUnderscore && other.mayHaveUnderscore || o.mayLackUnderscore && other.mayLackUnderscore
	return alike && strings.HasPrefix(o.letters, other.letters) && (len(o.letters) == len(other.letters) || slices.Contains(o.ends, len(other.letters)))
}

// root is the outline of the first name, as of filter in filter[tenant].
func (o outline) root() outline {
	if len(o.ends) > 0 {
		o.letters, o.ends = o.letters[:o.ends[0]], nil
	}
	return o
}

// plainNested is a key that backends nest alike. Express stops after five levels, and PHP drops all of a root that goes far deeper.
var plainNested = regexp.MustCompile(`^[^\[\]\x00-\x1f]+(\[[^\[\]\x00-\x1f]*\]){0,5}$`)

// disturbs tells whether a backend could let the parameter add to the checked one, replace it or drop it.
func (p *parameter) disturbs(checked outline) bool {
	return p.outline.liesIn(checked) || checked.liesIn(p.outline) || p.outline.liesIn(checked.root()) && !plainNested.MatchString(p.key)
}
