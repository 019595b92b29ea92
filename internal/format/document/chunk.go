// Package document reads YAML and JSON as values that know their position, so
// that every complaint about one can say where it is.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Large is the size above which a chunk is worth a look before it is parsed.
const Large = 256 << 10

// preamble matches the "---", comments and blank lines above a document. A
// comment ends at each character that YAML takes for a line break.
var preamble = regexp.MustCompile(`^(?:(?:---|(?:---[ \t])?[ \t]*(?:#[^\x00-\x08\n-\x1f\x{85}\x{2028}\x{2029}]*)?)\r?\n)*`)

// Chunk is a part of a file that parses on its own: one document, as a rule.
type Chunk struct {
	File string
	Text []byte
	// LinesBefore counts the lines of the file above the chunk.
	LinesBefore int
	// JSON selects that syntax in place of YAML.
	JSON bool
	// columnsBefore counts what is left of the chunk on its first line.
	columnsBefore int
}

// Split cuts a file at each "---" line, as kubectl does. So a broken document
// hides no error in the next, an alias cannot reach into another document, and
// documents can be parsed in parallel.
func Split(file string, text []byte) []Chunk {
	chunks := []Chunk{{File: file, Text: text, JSON: strings.EqualFold(filepath.Ext(file), ".json")}}
	if chunks[0].JSON && len(text) > Large {
		return chunks[0].splitStream()
	}
	if chunks[0].JSON {
		return chunks
	}
	start, offset, lines, inDirectives := 0, 0, 0, false
	for line := range bytes.Lines(text) {
		if line[0] == '%' {
			inDirectives = true
		} else if rest, ok := bytes.CutPrefix(line, []byte("---")); ok && (len(rest) == 0 || rest[0] <= ' ') {
			if offset > start && !inDirectives {
				chunks[len(chunks)-1].Text = text[start:offset]
				chunks = append(chunks, Chunk{File: file, Text: text[offset:], LinesBefore: lines})
				start = offset
			}
			inDirectives = false
		}
		offset += len(line)
		lines++
	}
	return chunks
}

// body returns the chunk without its preamble.
func (c Chunk) body() Chunk {
	above := preamble.Find(c.Text)
	c.Text, c.LinesBefore = c.Text[len(above):], c.LinesBefore+bytes.Count(above, []byte("\n"))
	return c
}

// preferJSON gives large YAML that is JSON too to the JSON parser. The YAML
// library holds every token of a document in brackets, at several times the memory.
func (c Chunk) preferJSON() Chunk {
	if c.JSON || len(c.Text) <= Large {
		return c
	}
	if body := c.body(); json.Valid(body.Text) {
		body.JSON = true
		return body
	}
	return c
}

// Parse returns the chunk's documents that are not empty. What is wrong with
// them, now or when they are read, goes to problems.
func (c Chunk) Parse(problems *problem.List) []Value { return new(Parser).Parse(c, problems) }

// Parser parses one chunk after another in the same memory. It is not safe for concurrent use.
type Parser struct {
	plain  plainParser
	fields []Field
}

// Parse is Chunk.Parse, but the values last only until the next call. Their strings last for good.
func (p *Parser) Parse(c Chunk, problems *problem.List) []Value {
	c = c.preferJSON()
	p.fields = p.fields[:0]
	d := &doc{Chunk: c, problems: problems, parser: p}
	if !c.JSON {
		if root := p.plain.parse(c.Text); root != nil {
			return []Value{{node: root, doc: d}}
		}
	}
	if !CheckText(c.File, c.Text, c.LinesBefore, problems) {
		return nil
	}
	parse := parseYAML
	if c.JSON {
		parse = parseJSON
	}
	roots, fault := parse(c.Text)
	if fault != nil {
		d.reportSyntax(fault)
	}
	var values []Value
	for _, root := range roots {
		if v := (Value{node: root, doc: d}); v.Present() && v.withinLimits() {
			values = append(values, v)
		}
	}
	return values
}

// ParseFile returns the documents of a whole file.
func ParseFile(file string, text []byte, problems *problem.List) []Value {
	var values []Value
	for _, chunk := range Split(file, text) {
		values = append(values, chunk.Parse(problems)...)
	}
	return values
}

// The API group and the apiVersion of our own formats.
const (
	OwnGroup      = "kube-extauthz.github.io"
	OwnAPIVersion = OwnGroup + "/v1"
)

// CurrentAPIVersion respells the apiVersion that files of the first release have. A CRD's group needs a dot.
func CurrentAPIVersion(written string) string {
	if group, _, _ := strings.Cut(written, "/"); group == "kube-extauthz" {
		return OwnGroup + written[len(group):]
	}
	return written
}

// ParseOwn returns the one document of a file in one of our own formats. If the
// file is anything else, it reports that and returns false.
func ParseOwn(file string, text []byte, kind string, problems *problem.List) (Value, bool) {
	root, ok := ParseOne(file, text, kind, problems)
	return root, ok && root.IsOwn(kind)
}

// ParseOne is for a file that must hold exactly one document, which is meant to be of that kind.
func ParseOne(file string, text []byte, kind string, problems *problem.List) (Value, bool) {
	before := len(*problems)
	documents := ParseFile(file, text, problems)
	switch {
	case len(*problems) > before:
	case len(documents) == 0:
		problems.Errorf(problem.Position{File: file, Line: 1}, "the file is empty: expected one %s", kind)
	case len(documents) > 1:
		documents[1].Errorf("a second document: the file must hold one %s", kind)
	default:
		return documents[0], true
	}
	return Value{}, false
}

// IsOwn tells whether a document is of one of our own kinds, and reports it if not.
func (v Value) IsOwn(kind string) bool {
	fields := v.Quietly().Fields()
	if CurrentAPIVersion(fields.Get("apiVersion").Text()) != OwnAPIVersion || fields.Get("kind").Text() != kind {
		v.Errorf("expected \"apiVersion: %s\" and \"kind: %s\"", OwnAPIVersion, kind)
		return false
	}
	return true
}

// CheckText reports the first byte that has no place in a text file, and tells
// whether there was none.
func CheckText(file string, text []byte, linesBefore int, problems *problem.List) bool {
	at := problem.Position{File: file, Line: linesBefore + 1, Column: 1}
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\n':
			at.Line, at.Column = at.Line+1, 0
		case r == utf8.RuneError && size == 1, r == 0:
			problems.Errorf(at, "this is not UTF-8 text: save the file as UTF-8")
			return false
		case r < ' ' && r != '\t' && r != '\r':
			problems.Errorf(at, "control character %U: remove it", r)
			return false
		}
		at.Column++
		text = text[size:]
	}
	return true
}

// syntaxError is placed relative to its chunk.
type syntaxError struct {
	line, column int
	message      string
}

func parseYAML(text []byte) ([]*yaml.Node, *syntaxError) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err == nil {
			roots = append(roots, document.Content...)
			continue
		}
		fault, ok := errors.AsType[*yaml.LoadError](err)
		if !ok {
			return roots, &syntaxError{1, 1, "invalid YAML: " + err.Error()}
		}
		// An open quote, or a key without its colon, is noticed only further on.
		mark := fault.Mark
		if fault.Stage == yaml.ScannerStage && fault.ContextMark.Line > 0 && !strings.Contains(fault.Message, "tab") {
			mark = fault.ContextMark
		}
		return roots, &syntaxError{max(mark.Line, 1), mark.Column, "invalid YAML: " + fault.Message}
	}
}
