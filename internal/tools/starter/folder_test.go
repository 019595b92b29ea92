package starter

import (
	"strings"
	"testing"
)

func TestTheUpFileReadsAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{
		"upstream: 127.0.0.1:3000", "\ufeffupstream: 127.0.0.1:3000\r\n\r\n", "---\n# mine\nupstream: '127.0.0.1:3000' # here\n---\n", `{"upstream": "127.0.0.1:3000"}`,
	} {
		if got, err := parseUpstream(UpFile, []byte(text)); err != nil || got.Address.String() != "127.0.0.1:3000" || got.HTTP2 {
			t.Errorf("%q: got %+v, error %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"":                                  "up.yaml:1:1: expected one document",
		"upstream: a:1\n---\nupstream: b:1": "expected one document",
		"upstream: a:1\nhtp2: true":         `up.yaml:2:1: unknown field "htp2"`,
		"upstream: a:1\nupstream: b:1":      "up.yaml:2",
		"upstream: http://localhost:3000":   "is not HOST:PORT",
		"http2: true":                       "upstream",
	} {
		if _, err := parseUpstream(UpFile, []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got the error %v, want %q", text, err, want)
		}
	}
}

func FuzzUpFile(f *testing.F) {
	f.Add("upstream: localhost:3000\nhttp2: true\nmethodInBody: false\n")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parseUpstream(UpFile, []byte(text)); err == nil && (got.Address.Host == "" || got.Address.Port == 0) {
			t.Errorf("%q gives %+v", text, got)
		}
	})
}
