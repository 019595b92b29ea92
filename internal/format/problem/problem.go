// Package problem collects what is wrong with input files, so that one run
// reports all of it.
package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Position is a place in a file. Line is 0 for the file as a whole.
type Position struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

// InFile returns no position for a document that is in no file, such as a cluster's object.
func (p Position) InFile() Position {
	if p.File == "" {
		return Position{}
	}
	return p
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, max(p.Column, 1))
}

// Problem is an error, which stops the input from loading, or a warning.
type Problem struct {
	Position
	Message string `json:"message"`
	Warning bool   `json:"warning"`
	// Team is set if the problem is in what a team wrote, and so holds up nobody else.
	Team string `json:"team,omitempty"`
	// Other is the second file of two that cannot load together.
	Other string `json:"-"`
	// LeftOut tells that the file is there, but that its author has taken it out of the policy.
	LeftOut bool `json:"-"`
	// Emptied tells that a --policy path holds no policy, which may be because all of it was revoked.
	Emptied bool `json:"-"`
}

func (p Problem) String() string {
	text := p.Message
	if p.Team != "" {
		text = "team " + p.Team + ": " + text
	}
	if p.Warning {
		text = "warning: " + text
	}
	if p.File == "" {
		return text
	}
	return p.Position.String() + ": " + text
}

// List is a list of problems. As an error it prints one on each line.
type List []Problem

// Errorf adds an error.
func (l *List) Errorf(at Position, format string, args ...any) {
	*l = append(*l, Problem{Position: at, Message: fmt.Sprintf(format, args...)})
}

// Conflictf adds an error that a change to either of two files may have caused.
func (l *List) Conflictf(at Position, other, format string, args ...any) {
	*l = append(*l, Problem{Position: at, Message: fmt.Sprintf(format, args...), Other: other})
}

// Warnf adds a warning.
func (l *List) Warnf(at Position, format string, args ...any) {
	*l = append(*l, Problem{Position: at, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Errors returns the problems that are not warnings.
func (l List) Errors() List {
	return slices.DeleteFunc(slices.Clone(l), func(p Problem) bool { return p.Warning })
}

// Sorted returns the problems in file order, each once.
func (l List) Sorted() List {
	sorted := slices.SortedStableFunc(slices.Values(l), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	// Problems at one place keep their order, so repeats need not be neighbours.
	seen := make(map[Problem]bool, len(sorted))
	return slices.DeleteFunc(sorted, func(p Problem) bool {
		repeated := seen[p]
		seen[p] = true
		return repeated
	})
}

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}
