package teams

import (
	"crypto/sha256"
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
	// broken is true for the paths whose changes do not apply.
	broken map[string]bool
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
	_, foundEarlier := a.confine(team, last.good)
	t.state, t.whole = Held, last.whole
	t.good, t.broken = newestGood(parts, last.reblame(parts, found, foundEarlier), last.good)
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
	rules, routes, maps := 0, 0, slices.Concat(a.routes.Maps(), c.maps)
	for i, part := range parts {
		for _, m := range part.Maps {
			routes += len(m.Routes)
		}
		if rules += len(part.DenyRules); rules > maxDenyRules && len(part.DenyRules) > 0 || routes > maxRoutes && len(part.Maps) > 0 {
			found[i].Errorf(problem.Position{File: part.Path}, "a team may have %d deny rules and %d routes: join some, or remove some", maxDenyRules, maxRoutes)
		}
		a.platform.CheckSlips(part.Written, maps, &found[i])
		found[i] = a.platform.judge(found[i])
	}
	return &c.content, found
}

// reblame returns the errors that hold back each part. A file must go on revoking if the error is not its own doing.
// t is the tenant being served, and foundEarlier has what is now wrong with its good parts.
func (t *tenant) reblame(parts []*Part, found, foundEarlier []problem.List) map[string]problem.List {
	changed, overtaken := map[string]bool{}, map[string]bool{}
	digests := map[string][sha256.Size]byte{}
	for i, part := range t.good {
		digests[part.Path] = part.Digest
		overtaken[part.Path] = slices.ContainsFunc(foundEarlier[i], func(p problem.Problem) bool { return !p.Warning && p.Other == "" })
	}
	for _, part := range parts {
		changed[part.Path] = digests[part.Path] != part.Digest
	}
	blamed := map[string]problem.List{}
	for i, part := range parts {
		for _, p := range found[i].Errors() {
			switch {
			case changed[p.Other] && (!changed[part.Path] || t.broken[p.Other] && !t.broken[part.Path]):
				blamed[p.Other] = append(blamed[p.Other], p)
			// Since the platform has changed, the last version reaches too far as well. Either is cut to fit.
			case overtaken[part.Path] && !hasError(part.Problems):
			default:
				blamed[part.Path] = append(blamed[part.Path], p)
			}
		}
	}
	return blamed
}

// newestGood returns the parts without errors, and then the earlier versions of the others. present tells of each path whether it is broken.
func newestGood(parts []*Part, blamed map[string]problem.List, earlier []*Part) (good []*Part, present map[string]bool) {
	present = map[string]bool{}
	for _, part := range parts {
		// To take a file out of a kustomization is to revoke it.
		present[part.Path] = slices.ContainsFunc(blamed[part.Path], func(p problem.Problem) bool { return !p.LeftOut })
		if len(blamed[part.Path]) > 0 {
			continue
		}
		if hasError(part.Problems) { // They are another file's doing.
			part = new(*part)
			part.Problems = nil
		}
		good = append(good, part)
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
	return good, present
}

func sameParts(some, others []*Part) bool {
	byPath := func(a, b *Part) int { return strings.Compare(a.Path, b.Path) }
	return slices.EqualFunc(slices.SortedFunc(slices.Values(some), byPath), slices.SortedFunc(slices.Values(others), byPath),
		func(a, b *Part) bool { return a.Path == b.Path && a.Digest == b.Digest })
}
