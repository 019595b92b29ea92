package extauthz

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

func sampleMessages(f *testing.F) [][]byte {
	paths, _ := filepath.Glob("../test/acceptance/testdata/envoy-requests/*.json")
	var messages [][]byte
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		request := new(authv3.CheckRequest)
		if err := protojson.Unmarshal(text, request); err != nil {
			f.Fatal(err)
		}
		encoded, _ := proto.Marshal(request)
		messages = append(messages, encoded)
	}
	if len(messages) == 0 {
		f.Fatal("no samples")
	}
	return messages
}

// FuzzDecodeRequest holds the decoder to proto.Unmarshal, and every answer to being a sound one.
func FuzzDecodeRequest(f *testing.F) {
	samples := sampleMessages(f)
	for i, sample := range samples {
		f.Add(sample)
		// Two messages in a row are one, with merged fields and repeated map keys.
		f.Add(slices.Concat(sample, samples[(i+1)%len(samples)], []byte{0x78, 1, 0x7b, 0x7c, 0x08, 1}))
	}
	service := new(Service)
	if err := service.Publish(Snapshot{Authorizer: engines.AlwaysAllow{}, Authenticator: AuthenticatorFunc(userFromHost)}); err != nil {
		f.Fatal(err)
	}

	f.Fuzz(func(t *testing.T, encoded []byte) {
		var got attributes.Request
		err := decodeRequest(encoded, &got, make(attributes.Headers, 0, 2))
		response := new(authv3.CheckResponse)
		if err := proto.Unmarshal(service.checkEncoded(t.Context(), encoded, nil, nil), response); err != nil {
			t.Fatalf("the answer does not decode: %v", err)
		}
		if allowed := response.GetStatus().GetCode() == 0; allowed != (response.GetOkResponse() != nil) || allowed && err != nil ||
			strings.Contains(response.GetDeniedResponse().GetBody(), "internal error") {
			t.Fatalf("unsound answer: %v", response)
		}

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

func userFromHost(_ context.Context, r *attributes.Request) (attributes.User, error) {
	groups, _ := r.Headers.Get("x-note")
	return attributes.User{Name: r.Host, Groups: []string{groups}}, nil
}

func compareRequests(t *testing.T, got *attributes.Request, want *authv3.AttributeContext) {
	http := want.GetRequest().GetHttp()
	if got.Method != http.GetMethod() || got.Host != http.GetHost() || got.Target != http.GetPath() && utf8.ValidString(got.Target) ||
		got.Principal != want.GetSource().GetPrincipal() || got.Certificate != want.GetSource().GetCertificate() {
		t.Fatalf("got %+v, want %v", got, want)
	}
	if got.Body != cmp.Or(string(http.GetRawBody()), http.GetBody()) || !maps.Equal(got.Context, want.GetContextExtensions()) {
		t.Fatalf("got %+v, want %v", got, want)
	}
	if len(got.Headers) > maxHeaders {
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
