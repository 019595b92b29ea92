package openapi

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

// These find what a document allows and its routes will not, where only the operator can tell whether that is safe.

// warnOfOptionalSecurity finds the empty requirement, which lets a caller come with no credential.
func warnOfOptionalSecurity(security document.Value) {
	if slices.ContainsFunc(security.Quietly().Items(), func(way document.Value) bool { return way.IsMapping() && len(way.Fields().All) == 0 }) {
		security.Warnf("{} makes signing in optional, but the route needs a grant: to open it to everyone, write security: [] on the operation, or public: true on its route")
	}
}

// warnOfSlashes finds a path parameter whose examples hold a slash, which a client sends as %2F.
func (r *reader) warnOfSlashes(parameters document.Value) {
	for _, item := range parameters.Quietly().Items() {
		fields := r.dereferenced(item)
		if fields.Get("in").Text() != "path" {
			continue
		}
		examples := slices.Concat(examplesIn(fields), examplesIn(r.dereferenced(fields.Get("schema"))))
		for _, named := range fields.Get("examples").Fields().All {
			examples = append(examples, r.dereferenced(named.Value).Get("value"))
		}
		if slices.ContainsFunc(examples, hasSlash) {
			parameters.Warnf("an example of {%s} has a slash, which is refused as %%2F: if the backend keeps it within the segment, write allowEncodedSlash: true on its routes",
				escape(fields.Get("name").FreeText()))
		}
	}
}

func examplesIn(fields document.Fields) []document.Value {
	return slices.Concat([]document.Value{fields.Get("example"), fields.Get("x-example"), fields.Get("default")}, fields.Get("examples").Items(), fields.Get("enum").Items())
}

func hasSlash(example document.Value) bool {
	return strings.Contains(example.FreeText(), "/") || strings.Contains(strings.ToUpper(example.FreeText()), "%2F")
}

// dereferenced reports nothing, since no route depends on what it reads.
func (r *reader) dereferenced(v document.Value) document.Fields {
	if target, found := r.resolve(v.Quietly().Fields().Get("$ref")); found {
		v = target
	}
	return v.Quietly().Fields()
}
