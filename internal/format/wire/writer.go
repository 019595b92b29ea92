package wire

import (
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// Writer builds a message whose fields have numbers up to 15.
type Writer struct {
	Encoded []byte
}

// Text writes a string field. It replaces invalid UTF-8, for which the
// receiver would reject the whole message.
func (w *Writer) Text(number protowire.Number, text string) {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, string(utf8.RuneError))
	}
	w.Literal(number, text)
}

// Literal writes a string field that is known to be UTF-8.
func (w *Writer) Literal(number protowire.Number, text string) {
	if len(text) < 0x80 {
		w.Encoded = append(append(w.Encoded, tag(number, protowire.BytesType), byte(len(text))), text...)
	} else {
		w.Encoded = protowire.AppendString(append(w.Encoded, tag(number, protowire.BytesType)), text)
	}
}

// Varint writes an integer, boolean or enum field.
func (w *Writer) Varint(number protowire.Number, value uint64) {
	w.Encoded = protowire.AppendVarint(append(w.Encoded, tag(number, protowire.VarintType)), value)
}

// Open starts a nested message, which lasts until its mark is given to Close.
func (w *Writer) Open(number protowire.Number) (mark int) {
	w.Encoded = append(w.Encoded, tag(number, protowire.BytesType), 0)
	return len(w.Encoded)
}

// Close ends nested messages, given from the inside out.
func (w *Writer) Close(marks ...int) {
	for _, mark := range marks {
		if size := len(w.Encoded) - mark; size < 0x80 {
			w.Encoded[mark-1] = byte(size)
		} else {
			w.closeLong(mark, uint64(size))
		}
	}
}

// closeLong makes room for a size, for which Open left one byte.
func (w *Writer) closeLong(mark int, size uint64) {
	more := protowire.SizeVarint(size) - 1
	w.Encoded = append(w.Encoded, make([]byte, more)...)
	copy(w.Encoded[mark+more:], w.Encoded[mark:])
	protowire.AppendVarint(w.Encoded[:mark-1], size)
}

func tag(number protowire.Number, kind protowire.Type) byte {
	if number > 15 {
		panic("wire: the field's tag needs more than one byte")
	}
	return byte(number)<<3 | byte(kind)
}
