package policyrule

import (
	"slices"
	"strings"
)

// Namespaces finds values by the names and patterns that match a namespace, as PatternsDeny does. Its zero value is empty.
type Namespaces[T any] struct {
	// byText has patterns with their "*", and all in one letter case.
	byText map[string][]T
	// starts are the lengths of the patterns without their "*", ascending.
	starts []int
}

// Add makes each of the names and patterns lead to the value.
func (n *Namespaces[T]) Add(patterns []string, value T) {
	if n.byText == nil {
		n.byText = map[string][]T{}
	}
	for _, pattern := range patterns {
		text := strings.Map(fold, pattern)
		n.byText[text] = append(n.byText[text], value)
		if i, known := slices.BinarySearch(n.starts, len(text)-1); IsPattern(text) && !known {
			n.starts = slices.Insert(n.starts, i, len(text)-1)
		}
	}
}

// Matching returns a list that must not be changed. A value comes once for each of its patterns that matches.
func (n *Namespaces[T]) Matching(namespace string) []T {
	if len(n.byText) == 0 || namespace == "" {
		return nil
	}
	text := strings.Map(fold, namespace)
	found := slices.Clip(n.byText[text])
	var key [64]byte
	for _, length := range n.starts {
		if length > len(text) {
			break
		}
		if more := n.byText[string(append(append(key[:0], text[:length]...), '*'))]; found == nil {
			found = slices.Clip(more)
		} else {
			found = append(found, more...)
		}
	}
	return found
}

// Within tells whether all that a name or a pattern matches is matched by one of the others too.
func Within(pattern string, others []string) bool { return PatternsMatch(others, pattern) }

// Common returns the names and patterns for what both lists match.
func Common(some, others []string) (common []string) {
	for _, pattern := range some {
		if Within(pattern, others) {
			common = append(common, pattern)
		}
	}
	for _, pattern := range others {
		if Within(pattern, some) && !slices.Contains(common, pattern) {
			common = append(common, pattern)
		}
	}
	return common
}
