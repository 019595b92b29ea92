// Package objects has the policy's typed objects, and the one place where each is checked, whatever
// its source. A source decodes an object, and says through a Locator where each field is written.
package objects

import (
	"fmt"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Step leads to a field, or to an item of a list if it has no Key.
type Step struct {
	Key   string
	Index int
}

// Locator is a source's knowledge of one object.
type Locator interface {
	// Locate returns where a field is or would be. reported tells that it did not decode, and so has an error already.
	Locate(path []Step) (at problem.Position, reported bool)
}

// At is a field of the object that is being checked. It costs nothing until there is a problem.
type At struct {
	source   Locator
	about    string
	problems *problem.List
	path     [5]Step
	depth    int
}

// Root is the object itself. about, such as "Role dev/reader", starts each message.
func Root(source Locator, about string, problems *problem.List) At {
	return At{source: source, about: about, problems: problems}
}

// Key goes down to a field.
func (at At) Key(key string) At { return at.down(Step{Key: key}) }

// Item goes down to an item.
func (at At) Item(index int) At { return at.down(Step{Index: index}) }

func (at At) down(step Step) At {
	at.path[at.depth] = step
	at.depth++
	return at
}

func (at At) problemf(format string, args ...any) (found problem.Problem, reported bool) {
	found.Position, reported = at.source.Locate(slices.Clone(at.path[:at.depth]))
	found.Message = at.about + ": " + fmt.Sprintf(format, args...)
	return found, reported
}

func (at At) errorf(format string, args ...any) {
	if found, reported := at.problemf(format, args...); !reported {
		*at.problems = append(*at.problems, found)
	}
}

func (at At) warnf(format string, args ...any) {
	found, _ := at.problemf(format, args...)
	found.Warning = true
	*at.problems = append(*at.problems, found)
}

// required tells whether the field of that key has a text.
func (at At) required(key, text string) bool {
	if text == "" {
		at.Key(key).errorf("%s is required", key)
	}
	return text != ""
}

// isEmptyList tells a list that is written with no item from one that is left out.
func isEmptyList[T any](list []T) bool { return list != nil && len(list) == 0 }

// PositionOf returns where an object is written.
func PositionOf(source engines.Source) problem.Position {
	return problem.Position{File: source.File, Line: source.Line}
}
