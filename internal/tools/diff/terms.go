package diff

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// TermsChange is a change in when, from where or to what a Grant or a DenyRule applies.
type TermsChange struct {
	Object string `json:"object"`
	// Team is the one that wrote it.
	Team string `json:"team,omitempty"`
	// Part is window, sourceRanges, namespaces, names or condition. It is empty if the object was added or removed.
	Part string `json:"part,omitempty"`
	// Change is wider, narrower, changed, added or removed. A wider DenyRule denies more.
	Change string `json:"change"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// terms is what a Grant and a DenyRule have in common.
type terms struct {
	object, team      string
	bounds            *engines.Bounds
	condition         policyrule.Condition
	namespaces, names []string
	// notable tells that the object's coming or going is a change of terms.
	notable bool
}

func grantTerms(g *grant.Grant) terms {
	namespaces := g.Namespaces
	if g.ClusterWide() {
		namespaces = nil // As in a deny rule, that takes in the cluster scope too.
	}
	return terms{g.Source().Object, g.Team, &g.Bounds, g.Condition, namespaces, g.Names, g.Conditional()}
}

// denialTerms leaves the coming and going of a condition to diffConditions.
func denialTerms(r *access.DenyRow) terms {
	return terms{r.Source().Object, r.Team, &r.Bounds, r.Condition, r.Namespaces, nil, r.Narrow()}
}

func grantsAmong(rows []*access.Row) (grants []*grant.Grant) {
	for _, row := range rows {
		if row.Grant != nil {
			grants = append(grants, row.Grant)
		}
	}
	return grants
}

// diffTerms pairs changed objects by their names.
func diffTerms[T any](gone, come []T, termsOf func(T) terms) (changes []TermsChange) {
	unpaired := map[string]terms{}
	for _, object := range gone {
		old := termsOf(object)
		unpaired[old.object] = old
	}
	for _, object := range come {
		next := termsOf(object)
		if old, paired := unpaired[next.object]; paired {
			delete(unpaired, next.object)
			changes = append(changes, old.changesTo(next)...)
		} else if next.notable {
			changes = append(changes, TermsChange{Object: next.object, Team: next.team, Change: "added", After: policyrule.Terms(next.bounds, next.condition)})
		}
	}
	for _, old := range unpaired {
		if old.notable {
			changes = append(changes, TermsChange{Object: old.object, Team: old.team, Change: "removed", Before: policyrule.Terms(old.bounds, old.condition)})
		}
	}
	slices.SortStableFunc(changes, func(a, b TermsChange) int { return strings.Compare(a.Object, b.Object) })
	return changes
}

func (t terms) changesTo(next terms) (changes []TermsChange) {
	compare := func(part string, text func(terms) string, within func(inner, outer terms) bool) {
		if change := widening(within(t, next), within(next, t)); change != "" {
			changes = append(changes, TermsChange{t.object, next.team, part, change, text(t), text(next)})
		}
	}
	compare("window", func(t terms) string {
		return cmp.Or((&engines.Bounds{NotBefore: t.bounds.NotBefore, Expires: t.bounds.Expires}).Describe(), "always")
	}, func(inner, outer terms) bool {
		i, o := inner.bounds, outer.bounds
		return !i.NotBefore.Before(o.NotBefore) && (o.Expires.IsZero() || !i.Expires.IsZero() && !i.Expires.After(o.Expires))
	})
	compare("sourceRanges", func(t terms) string {
		return cmp.Or((&engines.Bounds{SourceRanges: t.bounds.SourceRanges}).Describe(), "from anywhere")
	}, func(inner, outer terms) bool {
		return allWithin(inner.bounds.SourceRanges, outer.bounds.SourceRanges, rangesCover)
	})
	comparePatterns := func(part string, list func(terms) []string) {
		// The list of access says all there is to say about plain names.
		if slices.ContainsFunc(slices.Concat(list(t), list(next)), policyrule.IsPattern) {
			compare(part, func(t terms) string { return cmp.Or(strings.Join(list(t), ", "), "any") },
				func(inner, outer terms) bool { return allWithin(list(inner), list(outer), patternsCover) })
		}
	}
	comparePatterns("namespaces", func(t terms) []string { return t.namespaces })
	comparePatterns("names", func(t terms) []string { return t.names })
	expression := func(t terms) string { return policyrule.Expression(t.condition) }
	compare("condition", func(t terms) string { return cmp.Or(expression(t), "none") },
		func(inner, outer terms) bool { return outer.condition == nil || expression(inner) == expression(outer) })
	return changes
}

// widening is empty for no change.
func widening(keepsAll, addsNone bool) string {
	switch {
	case keepsAll && addsNone:
		return ""
	case keepsAll:
		return "wider"
	case addsNone:
		return "narrower"
	}
	return "changed"
}

// allWithin takes an empty list for one that narrows nothing.
func allWithin[T any](inner, outer []T, cover func([]T, T) bool) bool {
	return len(outer) == 0 || len(inner) > 0 && !slices.ContainsFunc(inner, func(item T) bool { return !cover(outer, item) })
}

func patternsCover(patterns []string, pattern string) bool {
	return policyrule.PatternsMatch(patterns, access.SamplePattern(pattern))
}

// rangesCover knows that two halves of a network make up the whole.
func rangesCover(ranges []netip.Prefix, whole netip.Prefix) bool {
	overlapping := slices.DeleteFunc(slices.Clone(ranges), func(r netip.Prefix) bool { return !r.Overlaps(whole) })
	if len(overlapping) == 0 || slices.ContainsFunc(overlapping, func(r netip.Prefix) bool { return r.Bits() <= whole.Bits() }) {
		return len(overlapping) > 0
	}
	bytes, bit := whole.Addr().AsSlice(), whole.Bits()
	bytes[bit/8] |= 0x80 >> (bit % 8)
	upper, _ := netip.AddrFromSlice(bytes)
	return rangesCover(overlapping, netip.PrefixFrom(whole.Addr(), bit+1)) && rangesCover(overlapping, netip.PrefixFrom(upper, bit+1))
}
