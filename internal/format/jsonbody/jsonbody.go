// Package jsonbody reads chosen fields of a request's JSON body. It refuses a
// field that two decoders could read differently. No error quotes the body.
package jsonbody

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxBytes has room for a request of 10 MB to a model, and fits in a gRPC check.
	MaxBytes = 12 << 20
	// MaxDepth counts objects and lists within each other.
	MaxDepth = 512
	// MaxTokens counts names, values and brackets. A body is read before its caller is known, and each
	// costs as much as twenty bytes of a photo. OpenAI takes up to 300,000 numbers in a request for embeddings.
	MaxTokens = 1 << 20
)

var (
	errNotJSON = errors.New("is not one JSON object or other value")
	errTooDeep = fmt.Errorf("is nested more than %d deep", MaxDepth)
	errTooMany = fmt.Errorf("has more than %d names, values and brackets", MaxTokens)
)

// Wanted is the fields to read. The zero value wants none.
type Wanted struct {
	// fields are by folded name.
	fields map[string]*Wanted
}

// Want returns the fields at these paths.
func Want(paths ...string) *Wanted {
	w := new(Wanted)
	for _, path := range paths {
		w.Add(path)
	}
	return w
}

// Add takes a field's path, such as "params.name".
func (w *Wanted) Add(path string) {
	if w.fields == nil {
		w.fields = map[string]*Wanted{}
	}
	for prefix := range prefixes(path) {
		if key := fold(prefix); w.fields[key] == nil {
			w.fields[key] = new(Wanted)
		}
	}
	if name, rest, nested := strings.Cut(path, "."); nested {
		w.fields[fold(name)].Add(rest)
	}
}

// Read checks that the body is one JSON value, and keeps the wanted fields. Its error follows the words "the body".
func (w *Wanted) Read(body string) (*Value, error) {
	switch {
	case len(body) > MaxBytes:
		return nil, fmt.Errorf("is longer than %d MiB", MaxBytes>>20)
	case !utf8.ValidString(body):
		return nil, errors.New("is not UTF-8")
	}
	r := newReader(body)
	root := new(Value)
	if err := r.value(w, root); errors.Is(err, errTooDeep) || errors.Is(err, errTooMany) {
		return nil, err
	} else if err != nil {
		return nil, errNotJSON
	}
	if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errNotJSON
	}
	return root, nil
}

type reader struct {
	*jsontext.Decoder
	body   string
	tokens int
}

func (r *reader) next() (jsontext.Token, error) {
	if r.tokens++; r.tokens > MaxTokens {
		return jsontext.Token{}, errTooMany
	}
	return r.ReadToken()
}

// newReader lets a name repeat where no route looks, and a string hold half a surrogate pair, as when
// JavaScript cuts an emoji. Field and Texts find those that matter.
// From any reader but a bytes.Buffer, the library would gather a long string in three times its size.
func newReader(body string) *reader {
	return &reader{Decoder: jsontext.NewDecoder(bytes.NewBufferString(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), body: body}
}

func (r *reader) value(wanted *Wanted, v *Value) (err error) {
	start := r.InputOffset()
	if r.PeekKind() == '{' && wanted.fields != nil {
		err = r.object(wanted, v)
	} else {
		err = r.skip()
	}
	v.text = strings.TrimLeft(r.body[start:r.InputOffset()], ":, \t\r\n")
	return err
}

func (r *reader) object(wanted *Wanted, v *Value) error {
	_, err := r.next()
	for err == nil {
		var token jsontext.Token
		if token, err = r.next(); err != nil || token.Kind() == '}' {
			break
		}
		name := token.String()
		switch key := fold(name); {
		case wanted.fields[key] == nil:
			err = r.skip()
		case v.fields[key] != nil:
			v.fields[key].repeated, err = true, r.skip()
		default:
			if v.fields == nil {
				v.fields = map[string]*Value{}
			}
			v.fields[key] = &Value{name: name}
			err = r.value(wanted.fields[key], v.fields[key])
		}
	}
	return err
}

// skip goes token by token. SkipValue knows only the library's limit, which is 10,000 levels.
func (r *reader) skip() error {
	for depth := r.StackDepth(); ; {
		if _, err := r.next(); err != nil || r.StackDepth() == depth {
			return err
		}
		if r.StackDepth() > MaxDepth {
			return errTooDeep
		}
	}
}

// fold is equal for names that some decoder takes for one. Go's ignores case, protobuf's
// reads dry_run as dryRun, one in C stops at a NUL, and one may drop half a surrogate pair.
// A leading "_" counts: _id is not id.
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	name = strings.ReplaceAll(name, string(utf8.RuneError), "")
	rest := strings.TrimLeft(name, "_-")
	return name[:len(name)-len(rest)] + strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, rest)
}
