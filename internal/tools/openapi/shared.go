package openapi

import (
	"slices"
	"strings"
)

// need is a check that a route makes on behalf of an operation.
type need struct {
	check
	of *operation
}

// warnOfSharedPermissions reports each operation that a grant for an unrelated one would open.
// It renames neither: a deny rule that was written for the old name would then miss.
func warnOfSharedPermissions(needs []need, names namer) {
	type use struct{ permission, outline, tags string }
	first, seen := map[string]need{}, map[use]bool{}
	for _, n := range needs {
		u := use{n.verb + " " + n.fullResource(), n.outline(), strings.Join(n.of.tags, "\x00")}
		other, taken := first[u.permission]
		if !taken {
			first[u.permission] = n
		} else if !seen[u] {
			fix := "edit one of their routes"
			if whole := (namer{wholePaths: true}); !names.wholePaths && whole.resourceOf(n.of) != whole.resourceOf(other.of) {
				fix = "--whole-paths tells them apart"
			}
			n.of.at.Warnf("%s needs %q, and so does %s on line %d, so a grant for one can open the other: %s",
				n.of, u.permission, other.of, other.of.at.Position().Line, fix)
		}
		seen[u] = true
	}
}

func (n namer) resourceOf(o *operation) string {
	return n.check(o, o.path.pattern()).fullResource()
}

// outline is the same for the operations that are meant to share a permission: the versions
// of one operation, and the reading of a collection and of one of its items.
func (n need) outline() string {
	isVersion := func(s segment) bool { return s.text != "api" && versionPrefix.MatchString(s.text) }
	p := n.of.path
	rest := withoutVersion(p)
	prefix := slices.DeleteFunc(slices.Concat(n.of.mainBase, p[:len(p)-len(rest)]), isVersion)
	if last := len(rest) - 1; n.verb == "get" && last > 0 && rest[last].kind == variable && rest[last-1].kind == literal {
		rest = rest[:last]
	}
	var outline strings.Builder
	if n.namespace != "" {
		outline.WriteString("namespaced")
	}
	for _, s := range slices.Concat(prefix, rest) {
		if s.kind == literal {
			outline.WriteString("/" + escape(s.text))
		} else {
			outline.WriteString("/*")
		}
	}
	return outline.String()
}
