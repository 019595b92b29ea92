package jsonbody

import "iter"

// Source returns the value as the body writes it.
func (v *Value) Source() string { return v.text }

// Members yields an object's fields, wanted or not. A name that repeats comes each time.
func (v *Value) Members() iter.Seq2[string, *Value] {
	return func(yield func(string, *Value) bool) {
		r := newReader(v.text)
		if token, err := r.ReadToken(); err != nil || token.Kind() != '{' {
			return
		}
		for r.PeekKind() == '"' {
			token, err := r.ReadToken()
			if err != nil {
				return
			}
			member := &Value{name: token.String()}
			if r.value(new(Wanted), member) != nil || !yield(member.name, member) {
				return
			}
		}
	}
}

// Leaves yields each string, number and boolean that the value is, or holds outside any list. A number is as it is written.
func (v *Value) Leaves() iter.Seq[string] {
	return func(yield func(string) bool) {
		for r := newReader(v.text); ; {
			if r.PeekKind() == '[' {
				if r.skip() != nil {
					return
				}
				continue
			}
			token, err := r.ReadToken()
			if err != nil {
				return
			}
			if within, read := r.StackIndex(r.StackDepth()); within == '{' && read%2 == 1 {
				continue // A field's name.
			}
			switch token.Kind() {
			case '"', '0', 't', 'f':
				if !yield(token.String()) {
					return
				}
			}
		}
	}
}

// Objects yields each object that the value is, or holds in lists at any depth, with its wanted fields.
func (v *Value) Objects(wanted *Wanted) iter.Seq[*Value] {
	return func(yield func(*Value) bool) {
		if !v.IsList() && !v.IsObject() {
			return
		}
		for r := newReader(v.text); ; {
			if r.PeekKind() != '{' {
				if _, err := r.ReadToken(); err != nil {
					return
				}
			} else if object := new(Value); r.value(wanted, object) != nil || !yield(object) {
				return
			}
		}
	}
}
