package document

import "github.com/kube-extauthz/kube-extauthz/internal/format/problem"

// OwnAPIVersion is the apiVersion of our own formats.
const OwnAPIVersion = "kube-extauthz/v1"

// ParseOwn returns the one document of a file in one of our own formats. If the
// file is anything else, it reports that and returns false.
func ParseOwn(file string, text []byte, kind string, problems *problem.List) (Value, bool) {
	root, ok := ParseOne(file, text, kind, problems)
	return root, ok && root.IsOwn(kind)
}

// ParseOne is for a file that must hold exactly one document, which is meant to be of that kind.
func ParseOne(file string, text []byte, kind string, problems *problem.List) (Value, bool) {
	before := len(*problems)
	documents := ParseFile(file, text, problems)
	switch {
	case len(*problems) > before:
	case len(documents) == 0:
		problems.Errorf(problem.Position{File: file, Line: 1}, "the file is empty: expected one %s", kind)
	case len(documents) > 1:
		documents[1].Errorf("a second document: the file must hold one %s", kind)
	default:
		return documents[0], true
	}
	return Value{}, false
}

// IsOwn tells whether a document is of one of our own kinds, and reports it if not.
func (v Value) IsOwn(kind string) bool {
	fields := v.Quietly().Fields()
	if fields.Get("apiVersion").Text() != OwnAPIVersion || fields.Get("kind").Text() != kind {
		v.Errorf("expected \"apiVersion: %s\" and \"kind: %s\"", OwnAPIVersion, kind)
		return false
	}
	return true
}
