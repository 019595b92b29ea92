package frontend

import (
	"strconv"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// partialBodyHeader is Envoy's note on a body that it sends. It hides a client's own.
const partialBodyHeader = "x-envoy-auth-partial-body"

// HasWholeBody tells whether a check holds all of the request's body.
// Envoy's note can prove only that it does not: with allow_partial_message it
// says "false" when just max_request_bytes have arrived, and more follow.
func HasWholeBody(request *attributes.Request, neverCutShort bool) bool {
	partial, _ := request.Headers.Get(partialBodyHeader)
	length, lengths := request.Headers.Get("content-length")
	switch {
	case partial != "" && partial != "false":
		return false
	case lengths > 0:
		return lengths == 1 && length == strconv.Itoa(len(request.Body))
	case request.Body == "":
		// No limit cuts a body to nothing. Without the note, none was sent.
		return partial == "false"
	}
	return neverCutShort
}
