package eventstream_test

import (
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kube-extauthz/kube-extauthz/internal/format/eventstream"
)

func rewritten(stream io.Reader, limit int) string {
	var out []byte
	for event, err := range eventstream.Read(stream, limit) {
		if err != nil {
			return string(out) + err.Error()
		}
		out = event.Append(out)
	}
	return string(out)
}

func TestEventsAreReadAsABrowserReadsThem(t *testing.T) {
	for stream, want := range map[string]string{
		"data: a\n\ndata:b\n\n":                        "data: a\n\ndata: b\n\n",
		"\ufeffdata: a\r\ndata\r\ndata:  b\r\n\r\n":    "data: a\ndata: \ndata:  b\n\n",
		"data: a\r\rdata: b\r\n\ndata: c\n\r":          "data: a\n\ndata: b\n\ndata: c\n\n",
		"retry: 5\nid: 1\nid: 2\nevent: e\nx: y\n\n":   "event: e\nid: 2\nretry: 5\ndata: \n\n",
		"\n\n: note\n\nData: a\n\n\ufeffdata: a\n\n":   ":\n\n:\n\n:\n\n",
		"data: a\n\ndata: cut\n":                       "data: a\n\n",
		"data: a\n\ndata: " + strings.Repeat("x", 100): "data: a\n\nhas an event of more than 64 bytes",
		strings.Repeat("data: a\n", 10) + "\n":         "has an event of more than 64 bytes",
	} {
		if got := rewritten(strings.NewReader(stream), 64); got != want {
			t.Errorf("%q gives %q, want %q", stream, got, want)
		}
	}
}

func TestAnOpenStreamLetsGoOfALargeEvent(t *testing.T) {
	const large = 8 << 20
	liveBytes := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	stream := "data: " + strings.Repeat("x", large) + "\n\ndata: small\n\n"
	before, grown := liveBytes(), large
	for event, err := range eventstream.Read(strings.NewReader(stream), 2*large) {
		if err == nil && event.Data == "small" {
			grown = liveBytes() - before
		}
	}
	if grown > large/2 {
		t.Errorf("the reader holds %d bytes", grown)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("id: 1\r\ndata: a\rdata: b\n\r\n: c\n\n")
	f.Fuzz(func(t *testing.T, stream string) {
		limit := 10*len(stream) + 1
		whole := rewritten(strings.NewReader(stream), limit)
		if bytewise := rewritten(iotest.OneByteReader(strings.NewReader(stream)), limit); bytewise != whole {
			t.Errorf("byte by byte it gives %q, and else %q", bytewise, whole)
		}
		if again := rewritten(strings.NewReader(whole), limit); again != whole {
			t.Errorf("%q is read back as %q", whole, again)
		}
	})
}
