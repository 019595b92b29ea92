package grpccheck_test

import (
	"fmt"
	"strings"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/grpccheck"
)

// The expected values are in the JSON form of Envoy's CheckResponse. The metadata's keys are those in docs/envoy.md.
func TestEnvoyReadsTheResponseThatWasMeant(t *testing.T) {
	const allowed = `"status": {}, "okResponse": {}`
	const header = `"headers": [{"header": {"key": "x-a", "value": "b\ufffd"}, "appendAction": "OVERWRITE_IF_EXISTS_OR_ADD"}]`
	headers, body := attributes.Headers{{Name: "x-a", Value: "b\xff"}}, strings.Repeat("no", 100)
	cases := map[string]grpccheck.Response{
		allowed: {},
		`"status": {}, "okResponse": {` + header + `, "headersToRemove": ["x-b", "x-c"]}`: {Set: headers, Remove: []string{"x-b", "x-c"}},

		`"status": {"code": 7}, "deniedResponse": {"status": {"code": 403}, ` + header + `, "body": "` + body + `"}, "dynamicMetadata": {"id": "1"}`: {
			Refusal: &grpccheck.Refusal{Status: 403, Headers: headers, Body: []byte(body)}, Remove: []string{"x-b"},
			Metadata: &frontend.Metadata{ID: "1", User: &attributes.User{}},
		},
		allowed + `, "dynamicMetadata": {"engine": "RBAC", "route": "logs", "user": "ann", "groups": ["dev", "ops"],
			"nonResourceAttributes": {"verb": "get", "path": "/logs"}}`: {
			Metadata: &frontend.Metadata{
				Engine: "RBAC", Route: "logs", User: &attributes.User{Name: "ann", Groups: []string{"dev", "ops"}},
				Attributes: &attributes.Attributes{Verb: "get", Path: "/logs"},
			},
		},
		allowed + `, "dynamicMetadata": {"resourceAttributes":
			{"verb": "get", "namespace": "dev", "group": "apps", "version": "v1", "resource": "deployments", "subresource": "scale", "name": "web"}}`: {
			Metadata: &frontend.Metadata{User: &attributes.User{}, Attributes: &attributes.Attributes{
				ResourceRequest: true, Verb: "get", Namespace: "dev", APIGroup: "apps", APIVersion: "v1", Resource: "deployments", Subresource: "scale", Name: "web",
			}},
		},
	}
	// Envoy lets the request pass on the gRPC code 0, so no refusal may have it.
	for status, code := range map[int]int{400: 3, 401: 16, 503: 14, 429: 7, 200: 7, 0: 7} {
		cases[fmt.Sprintf(`"status": {"code": %d}, "deniedResponse": {"status": {"code": %d}}`, code, status)] = grpccheck.Response{Refusal: &grpccheck.Refusal{Status: status}}
	}
	for fields, response := range cases {
		got, want := new(authv3.CheckResponse), new(authv3.CheckResponse)
		if err := protojson.Unmarshal([]byte("{"+fields+"}"), want); err != nil {
			t.Fatalf("%s: %v", fields, err)
		}
		if err := proto.Unmarshal(response.Encode(), got); err != nil || !proto.Equal(got, want) {
			t.Errorf("%v\n got %v\nwant %v", err, got, want)
		}
	}
}
