package testkit

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc/metadata"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
)

// TrustHeaders are the flags with which a server believes As.
func TrustHeaders(more ...string) []string {
	return append([]string{
		"--requestheader-username-headers=x-remote-user", "--requestheader-group-headers=x-remote-group", "--requestheader-allowed-names=*",
	}, more...)
}

// As returns the header lines that assert an identity.
func As(user string, groups ...string) []string {
	lines := []string{"x-remote-user: " + user}
	for _, group := range groups {
		lines = append(lines, "x-remote-group: "+group)
	}
	return lines
}

// Request is a check with merged headers, from lines of "name: value".
func Request(method, target string, headers ...string) *authv3.CheckRequest {
	merged := map[string]string{}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		if earlier, repeated := merged[name]; repeated {
			value = earlier + "," + value
		}
		merged[name] = value
	}
	return &authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		Source: &authv3.AttributeContext_Peer{},
		Request: &authv3.AttributeContext_Request{Http: &authv3.AttributeContext_HttpRequest{
			Method: method, Path: target, Host: "api.example.com", Headers: merged,
		}},
	}}
}

// RawRequest is Request as Envoy sends it with encode_raw_headers.
func RawRequest(method, target string, headers ...string) *authv3.CheckRequest {
	request := Request(method, strings.ToValidUTF8(target, "!"))
	raw := &corev3.HeaderMap{Headers: []*corev3.HeaderValue{{Key: ":path", RawValue: []byte(target)}}}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		raw.Headers = append(raw.Headers, &corev3.HeaderValue{Key: name, RawValue: []byte(value)})
	}
	request.Attributes.Request.Http.HeaderMap = raw
	return request
}

// Answer is a CheckResponse, unpacked.
type Answer struct {
	*authv3.CheckResponse
	// Status is 200 for an allow.
	Status int
	ID     string
	Body   string
	// Headers go to the backend on an allow, and else to the client.
	Headers map[string]string
	Removed []string
}

// Unpack reads a response by Envoy's rule: status 0 allows, whatever else it holds.
func Unpack(response *authv3.CheckResponse) Answer {
	a := Answer{CheckResponse: response, Status: http.StatusOK, Headers: map[string]string{}}
	a.ID = response.GetDynamicMetadata().GetFields()["id"].GetStringValue()
	headers := response.GetOkResponse().GetHeaders()
	a.Removed = response.GetOkResponse().GetHeadersToRemove()
	if denied := response.GetDeniedResponse(); response.GetStatus().GetCode() != 0 {
		a.Status, a.Body, headers = int(denied.GetStatus().GetCode()), denied.GetBody(), denied.GetHeaders()
	}
	for _, option := range headers {
		a.Headers[option.GetHeader().GetKey()] = option.GetHeader().GetValue()
	}
	return a
}

// Send makes a check. A failed call fails the test, and has status 0. It may
// be called from any goroutine.
func (s *Server) Send(request *authv3.CheckRequest) Answer {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	// The metadata has the id of an allow.
	response, err := s.Client.Check(metadata.AppendToOutgoingContext(ctx, "x-authz-metadata", "true"), request)
	if err != nil {
		s.t.Errorf("the call failed: %v", err)
		return Answer{}
	}
	return Unpack(response)
}

// Status sends Request, and returns the answer's status.
func (s *Server) Status(method, target string, headers ...string) int {
	s.t.Helper()
	return s.Send(Request(method, target, headers...)).Status
}

// LogLine is a line of the decision log.
type LogLine struct {
	Scopes                                        []string
	Cause                                         string
	Filtered                                      bool
	Time, ID, RequestID, Method, Host, Path, User string
	Groups                                        []string
	ResourceAttributes                            *authorizationv1.ResourceAttributes
	NonResourceAttributes                         *authorizationv1.NonResourceAttributes
	Checks, ImpersonationChecks                   []authorizationv1.SubjectAccessReviewSpec
	Impersonator                                  *struct{ User string }
	Allowed, DryRun                               bool
	Status                                        int
	Engine, Reason, Revision, Route, Error        string
	Detail, ClientAddress, StreamEnds, EndsStream string
	Source                                        engines.Source
}

// Decisions returns the decision log so far, by id.
func (s *Server) Decisions() map[string]LogLine {
	s.t.Helper()
	lines := map[string]LogLine{}
	for text := range strings.Lines(s.Stdout.String()) {
		if !strings.HasSuffix(text, "\n") {
			break
		}
		var line LogLine
		Check(s.t, json.Unmarshal([]byte(text), &line))
		if _, twice := lines[line.ID]; twice {
			s.t.Errorf("decision %s is logged twice", line.ID)
		}
		lines[line.ID] = line
	}
	return lines
}

// Logged waits for an answer's line in the decision log.
func (s *Server) Logged(answer Answer) (line LogLine) {
	s.t.Helper()
	Eventually(s.t, "decision "+answer.ID+" is logged", func() (ok bool) {
		line, ok = s.Decisions()[answer.ID]
		return ok
	})
	return line
}
