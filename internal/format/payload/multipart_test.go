package payload_test

import (
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
)

const (
	plainType = "multipart/form-data; boundary=b"
	named     = `Content-Disposition: form-data; name="model"`
)

func form(head, content string) string {
	return "--b\r\n" + head + "\r\n\r\n" + content + "\r\n--b--\r\n"
}

func partsOf(contentType, body string) ([]payload.Part, error) {
	return payload.Parts(attributes.Headers{{Name: payload.TypeHeader, Value: contentType}}, body)
}

func TestAFormIsReadAsClientsWriteIt(t *testing.T) {
	const field, file = "field", "file"
	for _, row := range [][3]string{
		{plainType, form(named, "a"), field},
		{plainType, strings.TrimSuffix(form(named, "a"), "\r\n"), field},
		{plainType, form(named+"\r\nContent-Length: 1", "a"), field},
		{`multipart/form-data; boundary="b"`, form("Content-Type: text/plain; charset=utf-8\r\nContent-Disposition: form-data; name=model", "a"), field},
		{"multipart/form-data;charset=UTF-8;boundary=b", form(`content-disposition: form-data; name="model"`, "a"), field},
		{plainType, form(named+`; filename="Größe; \"1\".mp3"`, "a"), file},
		{plainType, form(named+"; filename=a.mp3; filename*=utf-8''a.mp3", "a"), file},
		{plainType, form(named+`; filename=""`, "a"), file},
		{plainType, form(named+"\r\nContent-Type: audio/webm;codecs=opus", "a"), file},
	} {
		parts, err := partsOf(row[0], row[1])
		if want := (payload.Part{Name: "model", Content: "a", MayBeFile: row[2] == file}); err != nil || len(parts) != 1 || parts[0] != want {
			t.Errorf("%q: got %+v, %v", row[1], parts, err)
		}
	}
}

func TestAFormThatIsNotPlainIsRefused(t *testing.T) {
	plain := form(named, "a")
	expect := func(contentType, body, want string) {
		t.Helper()
		if _, err := partsOf(contentType, body); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s, %.200q: got %v, want %q", contentType, body, err, want)
		}
	}
	for _, parameters := range []string{
		"", "; boundary=", "; BOUNDARY=b", "; boundary=b; boundary=c", "; xboundary=c; boundary=b", "; boundary*=utf-8''b", `; boundary="b "`,
		"; boundary=b,c", `; boundary="\b"`, "; boundary=--", "; boundary=b; charset=latin1", "; boundary=" + strings.Repeat("b", 71),
	} {
		expect("multipart/form-data"+parameters, plain, "is not labelled as a plain form")
	}
	expect("multipart/mixed; boundary=b", plain, "is not labelled as a plain form")
	for _, body := range []string{
		"", "\r\n" + plain, "preamble\r\n" + plain, "\ufeff" + plain, plain + "\r\n", plain + plain, strings.ReplaceAll(plain, "\r\n", "\n"),
		strings.Replace(plain, "--b\r", "--b \r", 1), strings.TrimSuffix(plain, "--\r\n"), strings.TrimSuffix(plain, "\r\n--b--\r\n"),
		form(named, "a\n--b\n"+named+"\n\nc"), form(named, "a--b\r\n"+named+"\r\n\r\nc"), form(named, "a\r\n--bc"),
		form(named+`; filename="--b"`, "a"), form(named+`; filename="`+strings.Repeat("a", 5000)+`"`, "a"), "--b\r\n" + named + "\r\n\r\n--b--\r\n",
	} {
		expect(plainType, body, "is not a plain multipart form")
	}
	for _, head := range []string{
		named + `; name="a"`, named + "\r\n" + named, "Content-Disposition: form-data; name*=utf-8''model", `Content-Disposition: form-data; name*0="model"`,
		"Content-Disposition: form-data;\r\n name=\"model\"", `Content-Disposition: form-data; name="mod\el"`, `Content-Disposition: form-data; name="mod%65l"`,
		"Content-Disposition: form-data; name='model'", `Content-Disposition: attachment; name="model"`, `Content-Disposition: form-data; name="_charset_"`,
		named + `; filename="a; name=c"`, named + "; filename*=utf-8''a", named + "\r\nContent-Transfer-Encoding: base64", named + "\r\nContent-ID: a",
		named + "\r\nContent-Length: 0", named + "\r\nContent-Type: text/plain; charset=utf-16", named + "\r\nContent-Type: multipart/mixed",
		named + "\nContent-Type: text/plain", "Content-Type: text/plain",
	} {
		expect(plainType, form(head, "a"), "has a part that is not plain")
	}
	expect(plainType, strings.Repeat("--b\r\n"+named+"\r\n\r\n\r\n", 500)+plain, "more than 500 parts")
}

// A parser that cuts the body wherever it has the boundary must find the same parts as the library, and as we do.
func FuzzParts(f *testing.F) {
	f.Add(form(named, "a"))
	f.Add("--b\r\n" + named + "; filename=a\r\nContent-Type: a/b\r\n\r\n\r\n\r\n" + form(named, ""))
	f.Fuzz(func(t *testing.T, body string) {
		parts, err := partsOf(plainType, body)
		if err != nil {
			return
		}
		pieces, reader := strings.Split(body, "--b"), multipart.NewReader(strings.NewReader(body), "b")
		if len(pieces) != len(parts)+2 {
			t.Fatalf("%d parts, and %d pieces", len(parts), len(pieces))
		}
		for i, part := range parts {
			other, err := reader.NextPart()
			_, content, _ := strings.Cut(pieces[i+1], "\r\n\r\n")
			if err != nil || content != part.Content+"\r\n" || other.FormName() != part.Name && !part.MayBeFile {
				t.Fatalf("we read %+v, and others %q and %+v, %v", part, content, other, err)
			}
		}
		if _, err := reader.NextPart(); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last part: %v", err)
		}
	})
}
