package jsonbody

// Source returns the value as the body writes it.
func (v *Value) Source() string { return v.text }
