// Package wire reads and writes protobuf fields by number. Check uses it to
// skip the two thirds of a CheckRequest that it never looks at.
package wire

import (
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
	for len(r.rest) > 0 && *r.err == nil {
		// Nearly every field has a tag of one byte, and a length of one.
		if rest := r.rest; len(rest) > 1 && rest[0]&0x87 == byte(protowire.BytesType) && rest[0] >= 1<<3 && rest[1] < 0x80 && int(rest[1]) <= len(rest)-2 {
			end := 2 + int(rest[1])
			r.Number, r.value, r.rest = protowire.Number(rest[0]>>3), rest[2:end], rest[end:]
			return true
		}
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

// ShortPair reads a message that is just two short strings, in field 1 and in the given one, as most headers are.
// It returns false for any other, which Next can still read.
func (r *Reader) ShortPair(second protowire.Number) (key, value string, ok bool) {
	pair := unsafe.String(unsafe.SliceData(r.rest), len(r.rest))
	if len(pair) < 4 || len(pair) > 0x7f || pair[0] != tag(1, protowire.BytesType) {
		return "", "", false
	}
	middle := 2 + int(pair[1])
	// The tags and lengths are ASCII, so one test of UTF-8 serves both strings.
	if middle+2 > len(pair) || pair[middle] != tag(second, protowire.BytesType) || middle+2+int(pair[middle+1]) != len(pair) || !utf8.ValidString(pair) {
		return "", "", false
	}
	return pair[2:middle], pair[middle+2:], true
}

// Bytes reads a bytes field.
func (r *Reader) Bytes() string { return unsafe.String(unsafe.SliceData(r.value), len(r.value)) }

// Raw returns the field's encoded content.
func (r *Reader) Raw() []byte { return r.value }
