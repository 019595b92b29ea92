package routes

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
)

// protocolMCP holds a route's requests to the Model Context Protocol's Streamable HTTP transport.
const protocolMCP = "mcp"

// mcpFields are all that checkMCP and callID read.
var mcpFields = []string{"id", "method", "params.name", "params.uri", "params.taskId", "params.arguments", "result", "error"}

var mcpReplyKeys = []string{"result", "error"}

func (r *Route) signsInFirst() bool { return r.Protocol == protocolMCP && !r.Public }

// callID returns the id of an MCP message that asks for an answer. A reply has none: its id is the server's.
func (r *Route) callID(facts *Facts) string {
	sent, ok := facts.keyed.(*sentValues)
	if r.Protocol != protocolMCP || !ok || sent.body == nil {
		return ""
	}
	if method, err := sent.body.Field("method"); err != nil || method == nil {
		return ""
	}
	if id, err := sent.body.Field("id"); err == nil && id != nil {
		return id.Source()
	}
	return ""
}

// checkMCP refuses a request that could carry another message than the one that was routed.
func (r *sentValues) checkMCP() (reply Place, err error) {
	if _, upgrades := r.request.Headers.Get("upgrade"); upgrades > 0 {
		return reply, errors.New("an MCP request cannot upgrade its connection: later messages would not be checked")
	}
	if !strings.EqualFold(r.request.Method, http.MethodPost) {
		if payload.IsAnnounced(r.request) {
			return reply, errors.New("only a POST may carry an MCP message")
		}
		return reply, errors.Join(r.checkMirror("mcp-method", ""), r.checkMirror("mcp-name", ""), r.checkMCPParams())
	}

	methods, isList, err := r.bodyField(Place{fromBody, "method"}, false)
	switch {
	case err != nil:
		return reply, err
	case isList:
		return reply, errors.New("an MCP message has one method")
	case methods == nil:
		if reply, err = r.checkMCPReply(); err != nil {
			return reply, err
		}
	}
	nameField := "params.name"
	switch family, _, _ := strings.Cut(strings.Join(methods, ""), "/"); family {
	case "resources", "skills":
		nameField = "params.uri"
	case "tasks":
		nameField = "params.taskId"
	}
	if err := r.checkMirror("mcp-method", "method"); err != nil {
		return reply, err
	}
	if err := r.checkMirror("mcp-name", nameField); err != nil {
		return reply, err
	}
	return reply, r.checkMCPParams()
}

func (r *sentValues) checkMCPReply() (Place, error) {
	for _, key := range mcpReplyKeys {
		if field, err := r.field(Place{fromBody, key}); err != nil {
			return Place{}, err
		} else if field != nil {
			return Place{fromBody, key}, nil
		}
	}
	return Place{}, errors.New("the body is no MCP message: it has no method, result or error")
}

// checkMirror compares a header with the field that it repeats, since a later proxy may go by
// the header alone. Clients of earlier revisions send none. An empty field is for a request with no body.
func (r *sentValues) checkMirror(header, field string) error {
	lines, err := r.headerLines(Place{fromHeader, header})
	if err != nil || len(lines) == 0 {
		return err
	}
	var values []string
	if field != "" {
		if values, _, err = r.bodyField(Place{fromBody, field}, false); err != nil {
			return err
		}
	}
	said, ok := lines[0], true
	if header == "mcp-name" {
		said, ok = decodeMirror(said)
	}
	if !ok || len(lines) > 1 || len(values) != 1 || said != values[0] {
		return disagreement(header)
	}
	return nil
}

// decodeMirror undoes the encoding of a value that a header cannot hold as it is.
func decodeMirror(text string) (string, bool) {
	rest, encoded := strings.CutPrefix(text, "=?base64?")
	if !encoded || !strings.HasSuffix(rest, "?=") {
		return text, true
	}
	decoded, err := base64.StdEncoding.Strict().DecodeString(strings.TrimSuffix(rest, "?="))
	return string(decoded), err == nil
}

func disagreement(header string) error {
	return fmt.Errorf("the header %q disagrees with the body", header)
}
