package teams

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
)

// Limits of one team's folder.
const (
	maxDenyRules = 1000
	maxRoutes    = 5000
)

// tenant is what became of one team's folder.
type tenant struct {
	team   *objects.Team
	folder *Folder

	state    State
	problems problem.List
	// whole are the parts of the last folder without errors, and good each file's newest that has had none.
	whole, good []*Part
	// served is what counts of whole, and newest of good. A request must be allowed by both.
	served, newest *content
}

// admitFolder takes a nil folder for an empty one. last is the tenant that is being served, if any.
func (a *Admission) admitFolder(team *objects.Team, folder *Folder, last *tenant) *tenant {
	t := &tenant{team: team, folder: folder, state: Whole}
	var parts []*Part
	if folder != nil {
		parts = folder.Parts
	}
	var found []problem.List
	t.served, found = a.confine(team, parts)
	if t.problems = slices.Concat(found...); !hasError(t.problems) {
		t.whole, t.good, t.newest = parts, parts, t.served
		return t
	}
	if last == nil || last.state == Closed {
		t.state, t.served, t.newest = Closed, new(content), new(content)
		return t
	}
	t.state, t.whole, t.good = Held, last.whole, newestGood(parts, found, last.good)
	t.served, _ = a.confine(team, t.whole)
	if t.newest = t.served; !sameParts(t.whole, t.good) {
		t.newest, _ = a.confine(team, t.good)
	}
	return t
}

// confine returns the problems of each part.
func (a *Admission) confine(team *objects.Team, parts []*Part) (*content, []problem.List) {
	c := newConfiner(team, a.platform, a.routes)
	found := c.confine(parts)
	rules, routes := 0, 0
	for i, part := range parts {
		for _, m := range part.Maps {
			routes += len(m.Routes)
		}
		if rules += len(part.DenyRules); rules > maxDenyRules && len(part.DenyRules) > 0 || routes > maxRoutes && len(part.Maps) > 0 {
			found[i].Errorf(problem.Position{File: part.Path}, "a team may have %d deny rules and %d routes: join some, or remove some", maxDenyRules, maxRoutes)
		}
		a.platform.CheckSlips(part.Written, slices.Concat(a.routes.Maps(), c.maps), &found[i])
		found[i] = a.platform.judge(found[i])
	}
	return &c.content, found
}

// newestGood returns the parts without errors, and then the earlier versions of the others.
func newestGood(parts []*Part, found []problem.List, earlier []*Part) (good []*Part) {
	// Its value tells that the path has an error.
	present := map[string]bool{}
	for i, part := range parts {
		// To take a file out of a kustomization is to revoke it.
		present[part.Path] = slices.ContainsFunc(found[i], func(p problem.Problem) bool { return !p.Warning && !p.LeftOut })
		if !hasError(found[i]) {
			good = append(good, part)
		}
	}
	for _, part := range earlier {
		path := part.Path
		broken, listed := present[path]
		for ; !listed && strings.ContainsRune(path, filepath.Separator) && path != filepath.Dir(path); broken, listed = present[path] {
			path = filepath.Dir(path)
		}
		if broken {
			good = append(good, part)
		}
	}
	return good
}

func sameParts(some, others []*Part) bool {
	byPath := func(a, b *Part) int { return strings.Compare(a.Path, b.Path) }
	return slices.EqualFunc(slices.SortedFunc(slices.Values(some), byPath), slices.SortedFunc(slices.Values(others), byPath),
		func(a, b *Part) bool { return a.Path == b.Path && a.Digest == b.Digest })
}
