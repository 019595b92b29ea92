package payload

import (
	"errors"
	"mime"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

func typeOf(text string) (Type, error) {
	return TypeOf(attributes.Headers{{Name: TypeHeader, Value: text}})
}

func TestWhatClientsSendIsPlain(t *testing.T) {
	for want, texts := range map[Kind][]string{
		Untyped: {"", " "},
		JSON: {
			"application/json", "Application/JSON;charset=UTF-8", `application/json; charset="utf-8"`, "application/json; charset=utf8", "application/json;",
			"application/json ; charset=us-ascii", "application/json;odata.metadata=minimal;odata.streaming=true", "application/merge-patch+json", "text/json",
			`application/vnd.api+json; ext="https://a.example/ext/b https://a.example/ext/c"`,
		},
		Form: {"application/x-www-form-urlencoded", "application/x-www-form-urlencoded;charset=UTF-8", "application/x-www-form-urlencoded; charset=ISO-8859-1"},
		Multipart: {
			"multipart/form-data; boundary=----WebKitFormBoundary7MA4YWxk", "multipart/form-data; boundary=----formdata-undici-012345", "multipart/form-data; boundary====16===",
			`multipart/form-data; boundary="----=_Part_0_1.2"; charset=UTF-8`, "multipart/form-data;boundary=*****", `multipart/related; type="application/json"; boundary=a`,
		},
		Opaque: {"text/plain;charset=UTF-8", "application/grpc+proto", "application/x-ndjson", "video/webm;codecs=vp8,opus", "text/csv; charset=windows-1252"},
	} {
		for _, text := range texts {
			if got, err := typeOf(text); got.Kind != want || err != nil {
				t.Errorf("%q: got %+v and %v, want the kind %d", text, got, err, want)
			}
		}
	}
}

func TestAllElseIsRefusedWithItsCause(t *testing.T) {
	for want, texts := range map[error][]string{
		errCharset:  {"application/json; charset=utf-7", "text/plain; charset=utf-16le", `text/plain; charset=""`, "text/plain; charset=cp500"},
		errTwoKinds: {"text/plain; a=/json", "application/json; a=multipart", "application/x-www-form-urlencoded+json", "multipart/mixed; a=urlencoded"},
		errNotPlain: {
			"json", ";", "a/b/c", "a/b c", "text/plain, application/xml", "a/b; c=d,e/f", "a/b; c", "a/b; c=", "a/b; charset = utf-7", "a/b; charset*=utf-8''utf-7",
			"a/b; charset=utf-8; Charset=utf-7", `a/b; c="; charset=utf-7"`, `a/b; charset="utf\-7"`, "a/b; xcharset=utf-7", "a/b; c=charset=utf-7", "a/b\x00", "a/b; char\u017fet=utf-7",
		},
	} {
		for _, text := range texts {
			if _, err := typeOf(text); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", text, err, want)
			}
		}
	}
	for name, want := range map[string]error{"content-type": errRepeated, "content_type": errRepeated, "connection": errHopByHop} {
		if _, err := TypeOf(attributes.Headers{{Name: name, Value: "Content-Type"}, {Name: TypeHeader, Value: "a/b"}}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func FuzzAPlainTypeIsWhatGoReads(f *testing.F) {
	f.Add(`application/json; a="b c"; charset=UTF8`)
	f.Fuzz(func(t *testing.T, text string) {
		ours, err := typeOf(text)
		name, parameters, theirErr := mime.ParseMediaType(text)
		if err != nil || theirErr != nil {
			return
		}
		charset := strings.ToLower(parameters["charset"])
		if name != ours.Name || ours.OnlyASCII == (charset == "" || charset == "utf-8" || charset == "utf8") {
			t.Fatalf("we read %+v, and Go %s %v", ours, name, parameters)
		}
	})
}
