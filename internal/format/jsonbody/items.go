package jsonbody

import "iter"

// Items yields the JSON of each item of a list.
func (v *Value) Items() iter.Seq[string] {
	return func(yield func(string) bool) {
		r := newReader(v.text)
		if token, err := r.ReadToken(); err != nil || token.Kind() != '[' {
			return
		}
		for r.PeekKind() != ']' {
			item, err := r.ReadValue()
			end := int(r.InputOffset())
			if err != nil || !yield(v.text[end-len(item):end]) {
				return
			}
		}
	}
}
