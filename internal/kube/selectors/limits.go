package selectors

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

const (
	// MaxItems bounds the terms and values of one selector together.
	MaxItems = 1024
	// maxMalformedItems bounds a selector with a malformed value in a set. The library
	// describes each such value, in a time that grows with the square of their number.
	maxMalformedItems = 32
)

// ErrTooLarge is for a selector that we do not read. Unlike a malformed one, which kube-apiserver
// ignores too, it must refuse the request: the backend may well read it.
var ErrTooLarge = errors.New("the selector is too large")

// CheckCount refuses a selector with that many terms and values.
func CheckCount(items int) error {
	if items > MaxItems {
		return fmt.Errorf("%w: it has more than %d terms and values", ErrTooLarge, MaxItems)
	}
	return nil
}

// CheckFields refuses a field selector that ParseFields would not read.
func CheckFields(raw string) error { return CheckCount(countItems(raw)) }

// CheckLabels refuses a label selector that ParseLabels would not read.
func CheckLabels(raw string) error {
	items := countItems(raw)
	if err := CheckCount(items); err != nil || items <= maxMalformedItems {
		return err
	}
	for _, rest, opened := strings.Cut(raw, "("); opened; _, rest, opened = strings.Cut(rest, "(") {
		var set string
		set, rest, _ = strings.Cut(rest, ")")
		for value := range strings.SplitSeq(set, ",") {
			// Only these are space to the library. To it, any other is part of the value.
			if len(content.IsLabelValue(strings.Trim(value, " \t\r\n"))) > 0 {
				return fmt.Errorf("%w: it has more than %d terms and values, and a malformed one", ErrTooLarge, maxMalformedItems)
			}
		}
	}
	return nil
}

func countItems(raw string) int { return strings.Count(raw, ",") + 1 }
