package decide

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

// IDHeader gives a caller or a proxy the answer's ID.
const IDHeader = "x-authz-decision-id"

// What an answer repeats is cut to these sizes, as escapes can make each byte ten.
const (
	maxEchoedBytes       = 1 << 10
	maxEchoedReasonBytes = 4 << 10
)

// Echoed returns a, or a copy with its long fields cut.
func Echoed(a *attributes.Attributes) *attributes.Attributes {
	if a == nil || max(len(a.User.Name), len(a.Verb), len(a.Path), len(a.Namespace), len(a.APIGroup),
		len(a.APIVersion), len(a.Resource), len(a.Subresource), len(a.Name)) <= maxEchoedBytes {
		return a
	}
	cut := *a
	for _, field := range []*string{&cut.User.Name, &cut.Verb, &cut.Path, &cut.Namespace, &cut.APIGroup, &cut.APIVersion, &cut.Resource, &cut.Subresource, &cut.Name} {
		*field = quote.Cut(*field, maxEchoedBytes)
	}
	return &cut
}

// markupEscaper is kube-apiserver's escaping, which leaves quotes alone.
var markupEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Refusal is the answer to a caller whose request does not pass, to be sent with Status. The
// body is the Kubernetes Status that kube-apiserver would send, the JSON-RPC error for an MCP call, or
// an error of OpenAI's API. It holds nothing secret.
func (a *Answer) Refusal() (headers attributes.Headers, body []byte) {
	headers = attributes.Headers{
		{Name: "content-type", Value: "application/json"},
		{Name: "x-content-type-options", Value: "nosniff"},
		{Name: IDHeader, Value: a.ID},
	}
	if a.Status == http.StatusUnauthorized || a.Cause == cause.InsufficientScope {
		headers = append(headers, attributes.Header{Name: "www-authenticate", Value: a.challenge})
	}
	if a.refusesCall() {
		return headers, a.rpcError(a.refusalStatus().message)
	}
	if a.Plan.OpenAIErrors {
		return headers, a.openAIError(a.refusalStatus().message)
	}
	return headers, a.refusalStatus().encode()
}

// status is what a refusal has of a metav1.Status.
type status struct {
	code    int
	message string
	// refused gives the details of a 403, and id a cause. Either may be missing.
	refused *attributes.Attributes
	id      string
}

// encode writes what encoding/json would for a metav1.Status. docs/performance.md has what that saves.
func (s status) encode() []byte {
	out := append(make([]byte, 0, 256+len(s.message)), `{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure",`...)
	out = appendField(out, "message", s.message)
	out = appendField(out, "reason", strings.ReplaceAll(http.StatusText(s.code), " ", ""))
	if s.code == http.StatusForbidden || s.id != "" {
		out = append(out, `"details":{`...)
		if a := s.refused; a != nil && s.code == http.StatusForbidden {
			out = appendField(appendField(appendField(out, "name", a.Name), "group", a.APIGroup), "kind", a.Resource)
		}
		if s.id != "" {
			out = append(quote.Append(append(out, `"causes":[{"reason":"DecisionID","message":`...), s.id), "}]"...)
		}
		out = append(bytes.TrimSuffix(out, []byte(",")), "},"...)
	}
	return append(strconv.AppendInt(append(out, `"code":`...), int64(s.code), 10), "}\n"...)
}

func appendField(out []byte, key, text string) []byte {
	if text == "" {
		return out
	}
	out = append(append(append(out, '"'), key...), `":`...)
	quoted, ok := quote.AppendASCII(out, text)
	if !ok || strings.ContainsAny(text, "<>&") {
		escaped, _ := json.Marshal(text) //nolint:errcheck // Text always encodes.
		quoted = append(out, escaped...)
	}
	return append(quoted, ',')
}

func (a *Answer) refusalStatus() status {
	reason, message, refused := quote.Cut(a.Decision.Reason, maxEchoedReasonBytes), "", Echoed(a.Attributes)
	switch a.Status {
	case http.StatusUnauthorized:
		message = "Unauthorized" // Why a credential failed is for the log only.
	case http.StatusServiceUnavailable:
		message = "authorization is unavailable"
	case http.StatusForbidden:
		// Engines' reasons name roles and hosts, which an outside caller need not learn.
		if a.Attributes != nil && a.Plan.Discreet && a.Decision.Engine != deny.Name {
			reason = ""
		}
		message = forbiddenMessage(refused, reason)
	default:
		message = reason
	}
	s := status{code: a.Status, message: message, refused: refused}
	// People paste a body, and seldom a header. A Kubernetes URL keeps the very body that kube-apiserver sends.
	if a.hasRouter && (a.Plan.Discreet || len(a.Plan.Checks) == 0) {
		s.id = a.ID
	}
	return s
}

func forbiddenMessage(a *attributes.Attributes, reason string) string {
	if a == nil {
		return "forbidden: " + reason
	}
	if reason != "" {
		reason = ": " + reason
	}
	refused := append(append(quote.Append(append(make([]byte, 0, 256), "User "...), a.User.Name), " cannot "...), a.Verb...)
	if !a.ResourceRequest {
		return "forbidden: " + markupEscaper.Replace(string(quote.Append(append(refused, " path "...), a.Path))) + reason
	}
	resource, object := a.Resource, append(make([]byte, 0, 128), a.Resource...)
	if a.Subresource != "" {
		resource += "/" + a.Subresource
	}
	refused = quote.Append(append(refused, " resource "...), resource)
	refused = quote.Append(append(refused, " in API group "...), a.APIGroup)
	if a.Namespace != "" {
		refused = quote.Append(append(refused, " in the namespace "...), a.Namespace)
	} else {
		refused = append(refused, " at the cluster scope"...)
	}
	if a.APIGroup != "" {
		object = append(append(object, '.'), a.APIGroup...)
	}
	if a.Name != "" {
		object = quote.Append(append(object, ' '), a.Name)
	}
	return string(object) + " is forbidden: " + markupEscaper.Replace(string(refused)) + reason
}
