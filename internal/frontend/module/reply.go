package module

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/guard"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// maxReplyBytes is for a JSON answer, and for one event of a stream.
const maxReplyBytes = jsonbody.MaxBytes

var errReplyTooLarge = fmt.Errorf("is larger than %d MiB", maxReplyBytes>>20)

// readsReply tells whether the backend's answer to a request that passes must go through us.
func readsReply(answer *decide.Answer) bool {
	if answer.Filtered || len(answer.Plan.Lists) == 0 || answer.DryRun {
		return answer.Filtered
	}
	return slices.ContainsFunc(answer.Request.Headers, func(h attributes.Header) bool { return target.FoldHeader(h.Name) == "last-event-id" })
}

// awaitReply turns a Pass into one whose answer comes back to the call.
func (c *Call) awaitReply(answer *decide.Answer, order *Order) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sieve = &sieve{call: c, admittedBy: answer.ID, filtered: answer.Filtered, lists: answer.Plan.Lists}
	order.Action = PassAndRead
	// The backend must send the whole list, as it is, and say nothing about it by a status.
	order.Headers = append(order.Headers, attributes.Header{Name: "accept-encoding", Value: "identity"})
	order.Remove = append(order.Remove, "range", "if-range", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since")
	if answer.Filtered && answer.Plan.CallID != "" {
		c.sieve.isCall, order.Body = true, withSecretID(answer.Request.Body)
		order.Headers = append(order.Headers, attributes.Header{Name: "content-length", Value: fmt.Sprint(len(order.Body))})
	}
}

// ReplyHeaders takes those of the backend's answer, which last only for the call.
func (c *Call) ReplyHeaders(hook Hook, lent attributes.Headers, ended bool) {
	headers := make(attributes.Headers, len(lent))
	for i, header := range lent {
		headers[i] = attributes.Header{Name: strings.Clone(header.Name), Value: strings.Clone(header.Value)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sieve
	s.head = forwardingOf(headers)
	if status, _ := headers.Get(":status"); status != fmt.Sprint(http.StatusOK) {
		s.head.Action, s.head.Remove = ForwardWithoutBody, append(s.head.Remove, "content-type")
		hook.Order(s.head)
		return
	}
	s.relay = newRelay(c.filter.bodies, func() { c.post(&Order{Action: Hold, fromRelay: true}) })
	s.relay.add(nil, ended)
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	guard.Go(func() { s.run(ctx, headers) })
	hook.Order(&Order{Action: Hold})
}

// ReplyBody takes what has come of an answer that is on Hold. The pieces last only for the call.
func (c *Call) ReplyBody(hook Hook, pieces []string, ended bool) {
	c.sieve.relay.add(pieces, ended)
	hook.Order(&Order{Action: Hold})
}

// forwardingOf keeps only the headers that cannot tell about a list, as a count, a digest or a link would.
func forwardingOf(headers attributes.Headers) *Order {
	order := &Order{Headers: attributes.Headers{{Name: "cache-control", Value: "no-store"}}}
	for _, header := range headers {
		if !strings.HasPrefix(header.Name, "access-control-") && !slices.Contains([]string{
			":status", "content-type", "date", "server", "vary", "retry-after", "www-authenticate", "mcp-session-id", "mcp-protocol-version",
			"x-request-id", "x-content-type-options", "x-frame-options", "content-security-policy", "strict-transport-security",
		}, header.Name) {
			order.Remove = append(order.Remove, header.Name)
		}
	}
	return order
}
