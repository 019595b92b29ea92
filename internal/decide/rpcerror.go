package decide

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

// maxCallIDBytes bounds the id that a refusal repeats. Clients send a counter or a UUID.
const maxCallIDBytes = 256

// ClientStatus is the status with which a refusal goes straight to the caller. It is 200 for a
// JSON-RPC error, since some MCP clients end their session on any other. A front end whose
// proxy takes 200 for an allow must send Status.
func ClientStatus(a *Answer) int {
	if a.refusesCall() {
		return http.StatusOK
	}
	return a.Status
}

// refusesCall tells whether the policy or the routes refuse a JSON-RPC call of a caller who has signed in.
func (a *Answer) refusesCall() bool {
	return a.Status == http.StatusForbidden && (a.Cause == "" || a.Cause == cause.NoRoute) &&
		a.User.Name != attributes.Anonymous && isCallID(a.Plan.CallID)
}

// isCallID takes one JSON string or number, and so nothing that could add a field to the answer.
func isCallID(text string) bool {
	return text != "" && len(text) <= maxCallIDBytes && strings.ContainsAny(text[:1], `"-0123456789`) &&
		utf8.ValidString(text) && json.Valid([]byte(text))
}

// rpcError has the code 403, as MCP keeps the range of JSON-RPC's own codes for its specification.
// The message has the decision id too, since that is all that most agents show.
func (a *Answer) rpcError(message string) []byte {
	var id bytes.Buffer
	json.HTMLEscape(&id, []byte(a.Plan.CallID))
	out := append([]byte(`{"jsonrpc":"2.0","id":`), id.Bytes()...)
	out = append(out, `,"error":{"code":403,`...)
	out = appendField(out, "message", message+" (decision "+a.ID+")")
	out = appendField(append(out, `"data":{`...), "decisionID", a.ID)
	return append(bytes.TrimSuffix(out, []byte(",")), "}}}\n"...)
}
