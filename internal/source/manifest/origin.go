package manifest

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/budget"
)

// Origin says who wrote objects that are not in the platform's files: a team in its folder, or anyone in a cluster.
type Origin struct {
	// Team is empty in a namespace that no team owns.
	Team string
	// Platform marks a cluster's Team, and an object in its root namespace.
	Platform bool
}

func teamKinds() []string { return []string{"Role", "RoleBinding", "Grant", "DenyRule", "RouteMap"} }

func (o *Origin) team() string {
	if o == nil {
		return ""
	}
	return o.Team
}

func (o *Origin) confines() bool { return o != nil && !o.Platform }

func (o *Origin) bars(kind string) bool { return o.confines() && !slices.Contains(teamKinds(), kind) }

// ParseObject is Parse for the JSON of an object that is in no file.
func (l *Loader) ParseObject(text []byte) *Objects {
	read := l.parse(new(document.Parser), []document.Chunk{{Text: text, JSON: true}}, nil)
	if read.Meter.Cut {
		return tooCostly("", read.Meter.Spent)
	}
	return read
}

// tooCostly stands in for all that was read, since where reading stopped is a matter of chance.
func tooCostly(path string, spent int64) *Objects {
	o := &Objects{Meter: budget.Meter{Spent: spent, Cut: true}}
	o.Problems.Errorf(problem.Position{File: path}, "it takes too much work to read: use fewer routes or presets, or smaller repeats in patterns, or mend what is broken")
	return o
}
