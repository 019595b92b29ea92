package module

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
)

// secretIDPrefix starts the id under which a filtered call reaches the MCP server.
const secretIDPrefix = `"kube-extauthz-filtered-`

// withSecretID takes a call that the routes have read. An MCP server sends a reply to whichever request has its id,
// so a caller who knew the id could have a whole list sent to a ping of its own.
func withSecretID(call string) []byte {
	message, _ := new(jsonbody.Wanted).Read(call) //nolint:errcheck // It has been read before.
	out := []byte(`{"id":` + secretIDPrefix + rand.Text() + `"`)
	for name, value := range message.Members() {
		if name != "id" {
			out, _ = jsontext.AppendQuote(append(out, ','), name) //nolint:errcheck // A name that was read is UTF-8.
			out = append(append(out, ':'), value.Source()...)
		}
	}
	return append(out, '}')
}

// showResumed keeps a resumed stream from replaying a list that its caller may not have whole. It then shows the refusal of that list.
func (s *sieve) showResumed(ctx context.Context, document string) (string, error) {
	var wanted jsonbody.Wanted
	wanted.Add("id")
	for _, list := range s.lists {
		wanted.Add(list.Items)
	}
	message, err := wanted.Read(document)
	if err != nil {
		return "", err
	}
	callID := "0"
	if id, err := message.Field("id"); err == nil && id != nil {
		callID = id.Source()
	}
	if strings.HasPrefix(callID, secretIDPrefix) {
		return "", nil
	}
	for _, list := range s.lists {
		if items, err := message.Field(list.Items); err == nil && items == nil {
			continue
		}
		if answer := s.ask(ctx, asCall(s.call.asked(), list.Method, callID), decideWhole); !answer.Passes() {
			frontend.Report(ctx, s.call.filter.current(), answer)
			_, refusal := answer.Refusal()
			return strings.TrimSpace(string(refusal)), nil
		}
	}
	return document, nil
}

// asCall returns the question that the same caller would put by calling a method with no parameters.
func asCall(q *decide.Question, method, callID string) *decide.Question {
	r := &q.Request
	r.Method, r.Body, r.BodyKnown = http.MethodPost, `{"jsonrpc":"2.0","id":`+callID+`,"method":`+strconv.Quote(method)+`}`, true
	r.Headers = append(slices.DeleteFunc(slices.Clone(r.Headers), func(h attributes.Header) bool {
		return strings.HasPrefix(h.Name, "content-") || strings.HasPrefix(h.Name, "mcp-") || h.Name == "transfer-encoding"
	}), attributes.Header{Name: "content-type", Value: "application/json"}, attributes.Header{Name: "content-length", Value: strconv.Itoa(len(r.Body))})
	q.Filters = false
	return q
}
