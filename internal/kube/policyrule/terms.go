package policyrule

import (
	"context"
	"fmt"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

// Condition is that of a Grant or a deny rule.
type Condition interface {
	Matches(ctx context.Context, a *attributes.Attributes) (bool, error)
}

// AwaitsProperties tells whether a condition is about properties that the question cannot have yet.
func AwaitsProperties(condition Condition, a *attributes.Attributes) bool {
	if !a.Listing {
		return false
	}
	reader, ok := condition.(interface{ ReadsProperties() bool })
	return ok && reader.ReadsProperties()
}

// Expression returns a condition's text on one line, or nothing for a nil one.
func Expression(condition Condition) string {
	switch written := condition.(type) {
	case nil:
		return ""
	case fmt.Stringer:
		text := strings.TrimSpace(written.String())
		// A line break ends a comment, and is part of a long string. Two conditions that differ in one must not look the same.
		if strings.Contains(text, "//") || strings.Contains(text, `"""`) || strings.Contains(text, "'''") {
			return strings.ReplaceAll(text, "\n", " ⏎ ")
		}
		return strings.ReplaceAll(text, "\n", " ")
	}
	return "its condition holds"
}

// Terms says when a Grant or a deny rule applies, as in "until 2027-01-04T13:00:00Z, if request.user == 'ann'".
func Terms(bounds *engines.Bounds, condition Condition) string {
	if condition == nil {
		return bounds.Describe()
	}
	return strings.TrimPrefix(bounds.Describe()+", if "+Expression(condition), ", ")
}
