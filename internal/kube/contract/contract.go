// Package contract holds what route maps and identity sources hand to the
// pipeline. It lies below both, so that neither imports the other. Package
// extauthz exports each of these names, so they are part of the public API.
package contract

import "errors"

var (
	// ErrUnavailable marks the failure of something that an identity source depends on.
	ErrUnavailable = errors.New("a dependency is unavailable")
	// ErrNoCredential refuses an anonymous caller, except on a public route.
	ErrNoCredential = errors.New("the request has no credential")
	// ErrCrossOrigin refuses a credential that a browser may have sent at another site's bidding.
	ErrCrossOrigin = errors.New("a write or an upgrade from another origin cannot use a cookie, Basic credentials or a client certificate")
)
