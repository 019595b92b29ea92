package decide

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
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
// body is the Kubernetes Status that kube-apiserver would send, and holds nothing secret.
func (a *Answer) Refusal() (headers attributes.Headers, body []byte) {
	headers = attributes.Headers{
		{Name: "content-type", Value: "application/json"},
		{Name: "x-content-type-options", Value: "nosniff"},
		{Name: IDHeader, Value: a.ID},
	}
	if a.Status == http.StatusUnauthorized {
		headers = append(headers, attributes.Header{Name: "www-authenticate", Value: a.challenge})
	}
	body, _ = json.Marshal(a.refusalStatus()) //nolint:errcheck // A Status always encodes.
	return headers, append(body, '\n')
}

func (a *Answer) refusalStatus() *metav1.Status {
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
	status := &metav1.Status{
		TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusFailure, Message: message,
		Reason: metav1.StatusReason(strings.ReplaceAll(http.StatusText(a.Status), " ", "")), Code: int32(a.Status),
	}
	if a.Status == http.StatusForbidden {
		if status.Details = new(metav1.StatusDetails); refused != nil {
			status.Details.Name, status.Details.Group, status.Details.Kind = refused.Name, refused.APIGroup, refused.Resource
		}
	}
	// People paste a body, and seldom a header. A Kubernetes URL keeps the very body that kube-apiserver sends.
	if a.hasRouter && (a.Plan.Discreet || len(a.Plan.Checks) == 0) {
		status.Details = cmp.Or(status.Details, new(metav1.StatusDetails))
		status.Details.Causes = []metav1.StatusCause{{Type: "DecisionID", Message: a.ID}}
	}
	return status
}

func forbiddenMessage(a *attributes.Attributes, reason string) string {
	if a == nil {
		return "forbidden: " + reason
	}
	if reason != "" {
		reason = ": " + reason
	}
	text := fmt.Sprintf("User %q cannot %s", a.User.Name, a.Verb)
	if !a.ResourceRequest {
		return "forbidden: " + markupEscaper.Replace(fmt.Sprintf("%s path %q", text, a.Path)) + reason
	}
	resource, object, scope := a.Resource, a.Resource, "at the cluster scope"
	if a.Subresource != "" {
		resource += "/" + a.Subresource
	}
	if a.Namespace != "" {
		scope = "in the namespace " + strconv.Quote(a.Namespace)
	}
	if a.APIGroup != "" {
		object += "." + a.APIGroup
	}
	if a.Name != "" {
		object += " " + strconv.Quote(a.Name)
	}
	return object + " is forbidden: " + markupEscaper.Replace(fmt.Sprintf("%s resource %q in API group %q %s", text, resource, a.APIGroup, scope)) + reason
}
