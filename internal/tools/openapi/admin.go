package openapi

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

// adminTag is for the administrators' operations that have no such tag of their own.
const adminTag = "admin"

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	adminWord = regexp.MustCompile(`(?i)(^|[^a-z])((sys|site|super)?admin(s|istra[a-z]+)?|superusers?|sudo|internal)($|[^a-z])`)
)

func saysAdmin(text string) bool {
	return adminWord.MatchString(wordStart.ReplaceAllString(text, "$1 $2"))
}

// needsAdmin tells whether each way to meet the requirements names an administrator.
func needsAdmin(security document.Value) bool {
	ways := security.Quietly().Items()
	return len(ways) > 0 && !slices.ContainsFunc(ways, func(way document.Value) bool {
		return !slices.ContainsFunc(way.Fields().All, func(scheme document.Field) bool {
			return saysAdmin(scheme.Name) || slices.ContainsFunc(scheme.Value.Texts(), saysAdmin)
		})
	})
}

// setAdminApart takes the administrators' operations out of every tag that other operations
// may have, and returns the tags that they are left with.
func setAdminApart(operations []operation, named []string, paths document.Value) map[string]bool {
	isAdminTag := func(tag string) bool { return saysAdmin(tag) || slices.Contains(named, tag) }
	// A prefix of all paths says nothing about any one of them.
	basesDiffer := slices.ContainsFunc(operations, func(o operation) bool { return !slices.Equal(o.mainBase, operations[0].mainBase) })
	tags, others := map[string]bool{}, 0
	for i := range operations {
		o := &operations[i]
		own := slices.DeleteFunc(slices.Clone(o.tags), func(tag string) bool { return !isAdminTag(tag) })
		if len(own) == 0 && (o.markedAdmin || o.path.saysAdmin() || basesDiffer && o.mainBase.saysAdmin()) {
			own = []string{adminTag}
		}
		if len(own) > 0 {
			o.tags = own
		} else if !o.public {
			others++
		}
		for _, tag := range own {
			tags[tag] = true
		}
	}
	for _, tag := range named {
		if !tags[tag] {
			paths.Errorf("no operation has the tag %q", tag)
		}
	}
	if others == 0 && len(tags) > 0 {
		paths.Warnf("every operation seems to be for administrators, so the reader and writer roles are empty: bind those of the tags, or give --include-admin")
	}
	return tags
}

func (p path) saysAdmin() bool {
	return slices.ContainsFunc(p, func(s segment) bool {
		return s.kind == literal && (saysAdmin(s.text) || slices.Contains([]string{"actuator", "debug", "management"}, strings.ToLower(s.text)))
	})
}
