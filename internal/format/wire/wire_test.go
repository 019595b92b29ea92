package wire_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kube-extauthz/kube-extauthz/internal/format/wire"
)

func TestTheWriterAgreesWithProtowire(t *testing.T) {
	field := func(number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
	}
	// A length takes one more byte at 128 and at 16,384, and each of the three levels gets there in turn.
	for _, from := range []int{0, 116, 16372} {
		for size := from; size < from+16; size++ {
			text := strings.Repeat("abc", size)[:size]
			var w wire.Writer
			outer, inner := w.Open(1), w.Open(15)
			w.Text(3, text)
			w.Close(inner, outer)
			w.Varint(2, uint64(size))
			w.Text(4, "é\xff")

			want := protowire.AppendTag(field(1, field(15, field(3, []byte(text)))), 2, protowire.VarintType)
			want = append(protowire.AppendVarint(want, uint64(size)), field(4, []byte("é\ufffd"))...)
			if !bytes.Equal(w.Encoded, want) {
				t.Errorf("%d bytes of text: got %.16x..., want %.16x...", size, w.Encoded, want)
			}
		}
	}
}

func TestTheWriterRefusesANumberThatItWouldGetWrong(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("wrote field 16")
		}
	}()
	new(wire.Writer).Varint(16, 1)
}

// describe reads field 1 as text, field 2 as a message, and any other as bytes.
func describe(r wire.Reader) (fields string) {
	for r.Next() {
		switch r.Number {
		case 1:
			fields += r.Text() + ";"
		case 2:
			fields += "{" + describe(r.Message()) + "}"
		default:
			fields += fmt.Sprintf("%d=%x;", r.Number, r.Bytes())
		}
	}
	return fields
}

func TestTheReaderSkipsOtherTypesAndStopsAtAFault(t *testing.T) {
	const a, b = "\x0a\x01a", "\x0a\x01b"
	for name, c := range map[string]struct {
		encoded, want string
		fails         bool
	}{
		"nested":               {a + "\x12\x03" + b + a, "a;{b;}a;", false},
		"bytes in field 16":    {"\x82\x01\x01\xff", "16=ff;", false},
		"numbers":              {"\x08\x96\x01" + "\x0d1234" + "\x0912345678" + a, "a;", false},
		"a group":              {"\x0b" + b + "\x0c" + a, "a;", false},
		"cut in a value":       {a + "\x0a\x02b", "a;", true},
		"cut in a tag":         {a + "\x82", "a;", true},
		"field 0":              {"\x02\x00" + a, "", true},
		"field 2^29":           {"\x82\x80\x80\x80\x10\x00" + a, "", true},
		"wire type 6":          {"\x0e" + a, "", true},
		"text that is no UTF8": {"\x0a\x01\xff" + a, ";", true},
		"a nested fault":       {"\x12\x02\x0a\x01" + a, "{}", true},
	} {
		var err error
		if got := describe(wire.NewReader([]byte(c.encoded), &err)); got != c.want || (err != nil) != c.fails {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, c.want)
		}
	}
}
