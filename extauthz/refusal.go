package extauthz

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

const decisionIDHeader = "x-authz-decision-id"

// What an answer repeats is cut to these sizes, as escapes can make each byte ten.
const (
	maxEchoedBytes       = 1 << 10
	maxEchoedReasonBytes = 4 << 10
)

// echoed returns a, or a copy with its long fields cut.
func echoed(a *attributes.Attributes) *attributes.Attributes {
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
// body is the Kubernetes Status that kube-apiserver would send, and holds nothing secret.
func (r *Result) Refusal() (headers attributes.Headers, body []byte) {
	headers = attributes.Headers{
		{Name: "content-type", Value: "application/json"},
		{Name: "x-content-type-options", Value: "nosniff"},
		{Name: decisionIDHeader, Value: r.ID},
	}
	if r.Status == http.StatusUnauthorized {
		headers = append(headers, attributes.Header{Name: "www-authenticate", Value: "Bearer"})
	}
	return headers, r.appendRefusalBody(make([]byte, 0, 512))
}

// appendRefusalBody appends the Status that kube-apiserver would send. It is
// written by hand because refusals can be most of the traffic, and encoding/json
// would double what each costs.
func (r *Result) appendRefusalBody(body []byte) []byte {
	reason, message, refused := quote.Cut(r.Decision.Reason, maxEchoedReasonBytes), "", echoed(r.Attributes)
	switch r.Status {
	case http.StatusUnauthorized:
		message = "Unauthorized" // Why a credential failed is for the log only.
	case http.StatusServiceUnavailable:
		message = "authorization is unavailable"
	case http.StatusForbidden:
		// Engines' reasons name roles and hosts, which an outside caller need not learn.
		if r.Attributes != nil && r.Plan.Discreet && r.Decision.Engine != deny.Name {
			reason = ""
		}
		message = forbiddenMessage(refused, reason)
	default:
		message = reason
	}
	body = append(body, `{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","message":`...)
	body = append(quote.AppendJSON(body, message), `,"reason":"`...)
	body = append(append(body, strings.ReplaceAll(http.StatusText(r.Status), " ", "")...), '"')
	if r.Status == http.StatusForbidden {
		body = append(appendDetails(append(body, `,"details":{`...), refused), '}')
	}
	return append(strconv.AppendInt(append(body, `,"code":`...), int64(r.Status), 10), "}\n"...)
}

func appendDetails(body []byte, a *attributes.Attributes) []byte {
	if a == nil {
		return body
	}
	for _, field := range [...][2]string{{`"name":`, a.Name}, {`"group":`, a.APIGroup}, {`"kind":`, a.Resource}} {
		if field[1] != "" {
			body = append(quote.AppendJSON(append(body, field[0]...), field[1]), ',')
		}
	}
	return bytes.TrimSuffix(body, []byte(","))
}

func forbiddenMessage(a *attributes.Attributes, reason string) string {
	if a == nil {
		return "forbidden: " + reason
	}
	if reason != "" {
		reason = ": " + reason
	}
	text := append(quote.Append(append(make([]byte, 0, 256), "User "...), a.User.Name), " cannot "+a.Verb...)
	if !a.ResourceRequest {
		return "forbidden: " + markupEscaper.Replace(string(quote.Append(append(text, " path "...), a.Path))) + reason
	}
	resource, object := a.Resource, a.Resource
	if a.Subresource != "" {
		resource += "/" + a.Subresource
	}
	text = quote.Append(append(quote.Append(append(text, " resource "...), resource), " in API group "...), a.APIGroup)
	if a.Namespace == "" {
		text = append(text, " at the cluster scope"...)
	} else {
		text = quote.Append(append(text, " in the namespace "...), a.Namespace)
	}
	if a.APIGroup != "" {
		object += "." + a.APIGroup
	}
	if a.Name != "" {
		object = string(quote.Append([]byte(object+" "), a.Name))
	}
	return object + " is forbidden: " + markupEscaper.Replace(string(text)) + reason
}
