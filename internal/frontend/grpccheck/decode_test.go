package grpccheck_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/protobuf/proto"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/grpccheck"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// FuzzDecode holds the decoder to proto.Unmarshal.
func FuzzDecode(f *testing.F) {
	testkit.AddCapturedChecks(f, "../../..")
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var got attributes.Request
		err := grpccheck.Decode(encoded, &got)
		want := new(authv3.CheckRequest)
		if proto.Unmarshal(encoded, want) != nil {
			return // We may take a message whose fault is in a part that we skip.
		}
		if err != nil {
			t.Fatalf("refused a valid message: %v", err)
		}
		compareRequests(t, &got, want.GetAttributes())
	})
}

func compareRequests(t *testing.T, got *attributes.Request, want *authv3.AttributeContext) {
	http := want.GetRequest().GetHttp()
	if got.Method != http.GetMethod() || got.Host != http.GetHost() || got.Target != http.GetPath() && utf8.ValidString(got.Target) ||
		got.Principal != want.GetSource().GetPrincipal() || got.Certificate != want.GetSource().GetCertificate() {
		t.Fatalf("got %+v, want %v", got, want)
	}
	if got.SourceAddress != want.GetSource().GetAddress().GetSocketAddress().GetAddress() {
		t.Fatalf("got the address %q, want %v", got.SourceAddress, want.GetSource())
	}
	if got.Body != cmp.Or(string(http.GetRawBody()), http.GetBody()) || !maps.Equal(got.Context, want.GetContextExtensions()) {
		t.Fatalf("got %+v, want %v", got, want)
	}
	if got.BodyAsText != (len(http.GetRawBody()) == 0 && http.GetBody() != "") {
		t.Fatalf("BodyAsText is %t for %v", got.BodyAsText, want)
	}
	if len(got.Headers) > decide.MaxHeaders {
		return
	}
	var raw attributes.Headers
	for _, h := range http.GetHeaderMap().GetHeaders() {
		raw = append(raw, attributes.Header{Name: strings.ToLower(h.GetKey()), Value: cmp.Or(string(h.GetRawValue()), h.GetValue())})
	}
	if raw != nil {
		if !slices.Equal(got.Headers, raw) || got.HeadersJoined {
			t.Fatalf("got headers %q, want %q", got.Headers, raw)
		}
		return
	}
	// Where protobuf keeps the last of a repeated key we keep all, so that the pipeline refuses two credentials.
	gotNames, wantNames := map[string]bool{}, map[string]bool{}
	for _, h := range got.Headers {
		gotNames[h.Name] = true
	}
	for name, value := range http.GetHeaders() {
		wantNames[strings.ToLower(name)] = true
		if !slices.Contains(got.Headers, attributes.Header{Name: strings.ToLower(name), Value: value}) {
			t.Fatalf("got headers %q, without %q: %q", got.Headers, name, value)
		}
	}
	if !maps.Equal(gotNames, wantNames) {
		t.Fatalf("got headers %q, want %q", got.Headers, http.GetHeaders())
	}
}
