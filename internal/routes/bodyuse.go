package routes

import "slices"

// BodyUse is which bodies a route reads, and so which ones a proxy must send.
type BodyUse uint8

const (
	// NoBody lets every body stream.
	NoBody BodyUse = iota
	// ParametersInBody is for forms and JSON, which could override a checked query parameter.
	ParametersInBody
	// AnyBody is for a route that checks the body's own fields.
	AnyBody
)

// ReadsBody leaves out the search for a method override, which needs no body and reads any that it gets.
func (r *Route) ReadsBody() BodyUse {
	reads := func(from string) bool {
		return slices.ContainsFunc(r.places(), func(p Place) bool { return p.From == from })
	}
	switch {
	case reads(fromBody) || len(r.typed) > 0 || r.Protocol == protocolMCP:
		return AnyBody
	case reads(fromQuery) && r.Form != formIgnore:
		return ParametersInBody
	}
	return NoBody
}

// Claims tells that the route has a say in each request that fits its methods, hosts and path, even if an earlier route takes it.
func (r *Route) Claims() bool { return r.Match.claims() }
