package decide

import (
	"bytes"
	"net/http"
)

// openAIError has the decision id in the message too, since that is all that most programs show.
func (a *Answer) openAIError(message string) []byte {
	kind, code := "invalid_request_error", "invalid_request"
	switch a.Status {
	case http.StatusUnauthorized:
		kind, code = "authentication_error", "invalid_api_key"
	case http.StatusForbidden:
		kind, code = "permission_error", "permission_denied"
	case http.StatusRequestEntityTooLarge:
		code = "request_too_large"
	case http.StatusServiceUnavailable:
		kind, code = "server_error", "authorization_unavailable"
	}
	out := appendField([]byte(`{"error":{`), "message", message+" (decision "+a.ID+")")
	out = append(appendField(out, "type", kind), `"param":null,`...)
	out = appendField(appendField(out, "code", code), "decision_id", a.ID)
	return append(bytes.TrimSuffix(out, []byte(",")), "}}\n"...)
}
