package openapi

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// need is a check that a route makes on behalf of an operation.
type need struct {
	check
	of *operation
}

// separatePermissions renames those that unrelated operations would share, so that a grant for one does not open
// the other. Each new name is below the old one, so a deny rule for that still covers it, and no grant of it does.
func separatePermissions(needs []*need) {
	type use struct{ outline, tags string }
	byPermission := map[string]map[use][]*need{}
	for _, n := range needs {
		permission, u := n.verb+" "+n.fullResource(), use{n.outline(), strings.Join(n.of.tags, "\x00")}
		if byPermission[permission] == nil {
			byPermission[permission] = map[use][]*need{}
		}
		byPermission[permission][u] = append(byPermission[permission][u], n)
	}
	for _, uses := range byPermission {
		if len(uses) == 1 {
			continue
		}
		count := map[string]int{}
		for u := range uses {
			count[suffixFor(u.outline)]++
		}
		for u, related := range uses {
			suffix := suffixFor(u.outline)
			if count[suffix] > 1 {
				suffix += fmt.Sprintf("~%.4x", sha256.Sum256([]byte(u.outline+"\x00"+u.tags)))
			}
			for _, n := range related {
				n.subresource = strings.TrimPrefix(n.subresource+"/"+suffix, "/")
			}
		}
	}
}

// suffixFor gives "@projects.-.snapshots" for /projects/{p}/snapshots.
func suffixFor(outline string) string {
	_, whole, _ := strings.Cut(outline, "/")
	return "@" + strings.NewReplacer("/", ".", "*", "-").Replace(whole)
}

// outline is the same for the operations that are meant to share a permission: the versions
// of one operation, and the reading of a collection and of one of its items.
func (n *need) outline() string {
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
