// Package wire reads and writes protobuf fields by number. Check uses it to
// skip the two thirds of a CheckRequest that it never looks at.
package wire

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

var errMalformed = errors.New("malformed protobuf message")

// Reader walks a message's length-delimited fields, and skips all others.
// Strings point into the message, which must never change afterwards.
type Reader struct {
	// Number is that of the field that Next stopped at.
	Number protowire.Number
	value  []byte
	rest   []byte
	// err is shared with the readers of nested messages.
	err *error
}

// NewReader returns a Reader that records the first fault at any depth in err.
func NewReader(message []byte, err *error) Reader { return Reader{rest: message, err: err} }

// Next moves to the next field. It returns false at the end, or after a fault.
func (r *Reader) Next() bool {
	// Most fields have one byte of tag and one of size.
	if rest := r.rest; len(rest) >= 2 && rest[0]&0x87 == byte(protowire.BytesType) && rest[0] >= 8 && *r.err == nil {
		if end := 2 + int(rest[1]); rest[1] < 0x80 && end <= len(rest) {
			r.Number, r.value, r.rest = protowire.Number(rest[0]>>3), rest[2:end], rest[end:]
			return true
		}
	}
	for len(r.rest) > 0 && *r.err == nil {
		number, kind, tagSize := protowire.ConsumeTag(r.rest)
		if tagSize < 0 || number > protowire.MaxValidNumber {
			*r.err = errMalformed
			break
		}
		var size int
		if kind == protowire.BytesType {
			r.value, size = protowire.ConsumeBytes(r.rest[tagSize:])
		} else {
			size = protowire.ConsumeFieldValue(number, kind, r.rest[tagSize:])
		}
		if size < 0 {
			*r.err = errMalformed
			break
		}
		r.Number, r.rest = number, r.rest[tagSize+size:]
		if kind == protowire.BytesType {
			return true
		}
	}
	return false
}

// Message reads the field as a nested message.
func (r *Reader) Message() Reader { return Reader{rest: r.value, err: r.err} }

// Text reads a string field, which must be UTF-8.
func (r *Reader) Text() string {
	if !utf8.Valid(r.value) {
		*r.err = errMalformed
		return ""
	}
	return r.Bytes()
}

// PlainPair reads the field as a map's entry in the form that nearly all have:
// a short key and then a short value, all ASCII, and no capital in the key.
// The value is field 2 or 3. For any other form it returns number 0.
func (r *Reader) PlainPair() (key, value string, number protowire.Number) {
	entry := r.Bytes()
	if len(entry) < 8 || entry[0] != tag(1, protowire.BytesType) {
		return "", "", 0
	}
	keyEnd := 2 + int(entry[1])
	if keyEnd+2 > len(entry) || int(entry[keyEnd+1]) != len(entry)-keyEnd-2 || !isASCII(r.value) {
		return "", "", 0
	}
	key, value = entry[2:keyEnd], entry[keyEnd+2:]
	for i := range len(key) {
		if key[i]-'A' <= 'Z'-'A' {
			return "", "", 0
		}
	}
	switch entry[keyEnd] {
	case tag(2, protowire.BytesType):
		number = 2
	case tag(3, protowire.BytesType):
		number = 3
	}
	return key, value, number
}

// isASCII takes at least eight bytes.
func isASCII(text []byte) bool {
	bits := binary.LittleEndian.Uint64(text[len(text)-8:])
	for ; len(text) > 8; text = text[8:] {
		bits |= binary.LittleEndian.Uint64(text)
	}
	return bits&0x8080808080808080 == 0
}

// Bytes reads a bytes field.
func (r *Reader) Bytes() string { return unsafe.String(unsafe.SliceData(r.value), len(r.value)) }

// Raw returns the field's encoded content.
func (r *Reader) Raw() []byte { return r.value }
