package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// jsonParser builds the same tree as the YAML parser, which itself refuses
// some JSON: surrogate pairs, and several values in a row as jq prints them.
type jsonParser struct {
	decoder *json.Decoder
	text    []byte
	// line and lineStart describe the position offset.
	offset, line, lineStart int
}

func parseJSON(text []byte) ([]*yaml.Node, *syntaxError) {
	p := &jsonParser{decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	p.decoder.UseNumber()
	var roots []*yaml.Node
	for len(bytes.TrimSpace(text[p.decoder.InputOffset():])) > 0 {
		root, err := p.value(0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			line, column := p.advance()
			return roots, &syntaxError{line, column, "invalid JSON: " + err.Error()}
		}
		roots = append(roots, root)
	}
	return roots, nil
}

// advance moves to the start of the next token and returns its position.
func (p *jsonParser) advance() (line, column int) {
	for end := int(p.decoder.InputOffset()); p.offset < len(p.text); p.offset++ {
		c := p.text[p.offset]
		if p.offset >= end && c > ' ' && c != ',' && c != ':' {
			break
		}
		if c == '\n' {
			p.line, p.lineStart = p.line+1, p.offset+1
		}
	}
	return p.line, p.offset - p.lineStart + 1
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("nested deeper than %d levels", maxDepth)
	}
	n := &yaml.Node{Kind: yaml.ScalarNode}
	n.Line, n.Column = p.advance()
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		n.Tag, n.Value, n.Style = stringTag, token, yaml.DoubleQuotedStyle
	case bool:
		n.Tag, n.Value = boolTag, strconv.FormatBool(token)
	case json.Number:
		n.Tag, n.Value = intTag, token.String()
		if strings.ContainsAny(n.Value, ".eE") {
			n.Tag = floatTag
		}
	case json.Delim:
		n.Kind, n.Tag = yaml.MappingNode, "!!map"
		if token == '[' {
			n.Kind, n.Tag = yaml.SequenceNode, "!!seq"
		}
		for p.decoder.More() || n.Kind == yaml.MappingNode && len(n.Content)%2 == 1 {
			child, err := p.value(depth + 1)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = p.decoder.Token()
	default:
		n.Tag = nullTag
	}
	return n, err
}
