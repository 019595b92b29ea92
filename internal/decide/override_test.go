package decide_test

import (
	"bytes"
	"mime/multipart"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

const (
	form  = "content-type: application/x-www-form-urlencoded"
	json  = "content-type: application/json"
	parts = "content-type: multipart/form-data; boundary=b"
)

// verbs returns what a POST to a Pod needs, or else the error.
func verbs(query, header, body string) string {
	request := attributes.Request{Method: "POST", Target: "/api/v1/namespaces/a/pods/p?" + query, Body: body, BodyKnown: true}
	if name, value, ok := strings.Cut(header, ": "); ok {
		request.Headers = attributes.Headers{{Name: name, Value: value}}
	}
	plan, err := decide.PlanFor(&request, decide.RouteKubernetes)
	if err != nil {
		return err.Error()
	}
	var verbs []string
	for _, check := range plan.Checks {
		verbs = append(verbs, check.Verb)
	}
	return strings.Join(verbs, " ")
}

func part(headers string) string { return "--b\r\n" + headers + "\r\n\r\nDELETE\r\n--b--\r\n" }

func TestWhatNamesAnotherMethod(t *testing.T) {
	const named = "Content-Disposition: form-data; "
	for want, requests := range map[string][][3]string{
		"create": {
			{}, {"method=DELETE&payment_method=a&_methods=b&a[_method]=c&x=%zz;y"}, {"_method="}, {"_method=post"}, {"", "x-http-methods: DELETE"},
			{"", "content-type: text/plain", "_method=DELETE"}, {"", form, "a=100%&method=DELETE"},
			{"", json, `{"a":{"_method":"DELETE"},"method":"\u0061"}`}, {"", json, `[{"_method":"DELETE"}]`}, {"", json, "not JSON"},
			{"", parts, part(named + `name="payment_method"; filename="method.txt"` + "\r\nContent-Type: text/plain")},
			{"", parts, part(named + `name="file"; filename="a \"method\"; b"`)},
			{"", parts, part(named + `name=file; filename="a\"b"; filename*=utf-8''a%22b`)},
		},
		"create delete": {
			{"", "x-http-method-override: DELETE"}, {"", "x-http-method: delete"}, {"", "x-method-override: DELETE, delete"}, {"", "x_http.method~override: DELETE"},
			{"_method=DELETE"}, {"%5Fmetho%64=%44ELETE"}, {"a=1;_method=DELETE"}, {".method=DELETE"}, {"_METHOD[]=DELETE"}, {"_method%00%zz=DELETE"},
			{"", form, "\xef\xbb\xbf_method=DELETE"}, {"", json, `{"_method":"DELETE"}`}, {"", json, `{"\u005fmethod":["DELETE"]}`},
			{"", parts, part(named + `name="_method"`)}, {"", parts, part(named + "name=.method")},
		},
		"more than one other":  {{"_method=PUT", "x-http-method: DELETE"}},
		"that is no method":    {{"_method=po%C5%BFt"}, {"_method=DELETE%00"}},
		"needs a Content-Type": {{"", "", "_method=DELETE"}},
		"names a charset":      {{"", json + "; charset=utf-7", `{"+AF8-method":"DELETE"}`}},
		"is not one JSON":      {{"", json, "\xef\xbb\xbf" + `{"_method":"DELETE"}`}},
		"not plainly named": {
			{"", parts, part(named + `name="_me\thod"`)}, {"", parts, part(named + "name=\"_me\r\nthod\"")}, {"", parts, part(named + `name*0=_me; name*1=x`)},
			{"", parts, part(named + `name="a"; name="_method"`)}, {"", parts, part("Content-ID: _method")},
			{"", parts, part(named + `name="a"; filename="b; name=_method"`)},
		},
	} {
		for _, r := range requests {
			if got := verbs(r[0], r[1], r[2]); got != want && (strings.HasPrefix(want, "create") || !strings.Contains(got, want)) {
				t.Errorf("%q: got %q, want %q", r, got, want)
			}
		}
	}
}

func FuzzNoPartHidesAMethodFromGo(f *testing.F) {
	f.Add(part(`Content-Disposition: form-data; name="_method"`))
	f.Fuzz(func(t *testing.T, body string) {
		verbs(body, json, body)
		got := verbs("", parts, body)
		read, err := multipart.NewReader(bytes.NewBufferString(body), "b").ReadForm(1 << 30)
		if err == nil && got == "create" && strings.Join(read.Value["_method"], "") == "DELETE" {
			t.Fatal("Go reads a method, and we do not")
		}
	})
}
