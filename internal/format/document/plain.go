package document

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v4"
)

// plainParser reads the YAML that tools write, several times faster than the
// library and with no garbage: block mappings and lists, one-line scalars
// without escapes, one-line lists of those, and comments, all in ASCII.
//
// It reports nothing. At anything else it gives up, and the library reads the
// document. A fuzz test holds it to giving the library's tree whenever it gives one.
type plainParser struct {
	// rest is the text after line.
	rest, line []byte
	// number counts lines from 1, and column is the position in line from 0.
	number, column int
	done           bool

	nodes    []yaml.Node
	children []*yaml.Node
	// pending are the children of the collections that are still open.
	pending []*yaml.Node
	words   map[string]string
}

const (
	// maxWords bounds the strings that are kept for sharing between documents.
	maxWords = 1 << 14
	// maxPlainKey is below the 1,024 characters at which YAML stops looking for a key's colon.
	maxPlainKey = 512
)

// parse returns the document's root, or nil. The nodes last until the next call.
func (p *plainParser) parse(text []byte) *yaml.Node {
	for i, c := range text {
		if (c < ' ' || c > '~') && c != '\n' && (c != '\r' || i+1 == len(text) || text[i+1] != '\n') {
			return nil
		}
	}
	*p = plainParser{rest: text, nodes: p.nodes[:0], children: p.children[:0], pending: p.pending[:0], words: p.words}
	if len(p.words) > maxWords || p.words == nil {
		p.words = map[string]string{}
	}
	if p.nextLine(); string(bytes.TrimRight(p.line, " ")) == "---" {
		p.nextLine()
	}
	var root *yaml.Node
	if p.atIndicator('-') {
		root = p.sequence(0)
	} else if !p.done && p.column == 0 {
		root = p.mapping(0)
	}
	if !p.done {
		return nil
	}
	return root
}

// nextLine moves to the first character of the next line that has content.
func (p *plainParser) nextLine() {
	for len(p.rest) > 0 {
		p.line, p.rest, _ = bytes.Cut(p.rest, []byte("\n"))
		p.line = bytes.TrimSuffix(p.line, []byte("\r"))
		p.number, p.column = p.number+1, 0
		if p.skipSpaces(); p.column < len(p.line) && p.line[p.column] != '#' {
			return
		}
	}
	p.line, p.column, p.done = nil, 0, true
}

func (p *plainParser) skipSpaces() {
	for p.at(0) == ' ' {
		p.column++
	}
}

// at returns the character at an offset from the position, or 0 past the end of the line.
func (p *plainParser) at(offset int) byte {
	if p.column+offset >= len(p.line) {
		return 0
	}
	return p.line[p.column+offset]
}

func (p *plainParser) atIndicator(c byte) bool {
	return p.at(0) == c && (p.at(1) == ' ' || p.at(1) == 0)
}

// atLineEnd skips spaces, and tells whether no more than a comment is left.
func (p *plainParser) atLineEnd() bool {
	p.skipSpaces()
	return p.at(0) == 0 || p.at(0) == '#' && p.at(-1) == ' '
}

func (p *plainParser) node(kind yaml.Kind, tag string) *yaml.Node {
	if len(p.nodes) == cap(p.nodes) {
		// A new block, since growing this one would move nodes that are pointed to.
		p.nodes = make([]yaml.Node, 0, min(2*cap(p.nodes)+64, 4096))
	}
	p.nodes = append(p.nodes, yaml.Node{Kind: kind, Tag: tag, Line: p.number, Column: p.column + 1})
	return &p.nodes[len(p.nodes)-1]
}

// closeWith gives a collection the children that were pending from a position on.
func (p *plainParser) closeWith(n *yaml.Node, from int) *yaml.Node {
	start := len(p.children)
	p.children, p.pending = append(p.children, p.pending[from:]...), p.pending[:from]
	n.Content = p.children[start:len(p.children):len(p.children)]
	return n
}

func (p *plainParser) mapping(depth int) *yaml.Node {
	n, indent, from := p.node(yaml.MappingNode, "!!map"), p.column, len(p.pending)
	for !p.done && p.column == indent {
		key := p.scalar()
		if key == nil || !p.atIndicator(':') || p.column-indent > maxPlainKey || depth > maxDepth/2 {
			return nil
		}
		p.column++
		value := p.valueOf(indent, depth)
		if value == nil {
			return nil
		}
		p.pending = append(p.pending, key, value)
	}
	if p.column > indent {
		return nil
	}
	return p.closeWith(n, from)
}

func (p *plainParser) valueOf(indent, depth int) *yaml.Node {
	if !p.atLineEnd() {
		return p.restOfLine()
	}
	switch p.nextLine(); {
	case p.atIndicator('-') && p.column >= indent:
		return p.sequence(depth + 1)
	case p.column > indent:
		return p.mapping(depth + 1)
	}
	return nil
}

func (p *plainParser) sequence(depth int) *yaml.Node {
	n, indent, from := p.node(yaml.SequenceNode, "!!seq"), p.column, len(p.pending)
	for p.column == indent && p.atIndicator('-') {
		p.column++
		p.skipSpaces()
		start := p.column
		isMapping := p.scalar() != nil && p.atIndicator(':')
		var item *yaml.Node
		if p.column = start; isMapping {
			item = p.mapping(depth + 1)
		} else {
			item = p.restOfLine()
		}
		if item == nil {
			return nil
		}
		p.pending = append(p.pending, item)
	}
	if p.column > indent {
		return nil
	}
	return p.closeWith(n, from)
}

// restOfLine reads a value that ends on its line, and moves on to the next.
func (p *plainParser) restOfLine() (n *yaml.Node) {
	if p.at(0) == '[' {
		n = p.flowSequence()
	} else {
		n = p.scalar()
	}
	if n == nil || !p.atLineEnd() {
		return nil
	}
	p.nextLine()
	return n
}

func (p *plainParser) flowSequence() *yaml.Node {
	n, from := p.node(yaml.SequenceNode, "!!seq"), len(p.pending)
	n.Style = yaml.FlowStyle
	p.column++
	for p.skipSpaces(); p.at(0) != ']'; p.skipSpaces() {
		item := p.scalar()
		if p.skipSpaces(); item == nil || p.at(0) != ',' && p.at(0) != ']' {
			return nil
		}
		if p.pending = append(p.pending, item); p.at(0) == ',' {
			p.column++
		}
	}
	p.column++
	return p.closeWith(n, from)
}

// scalar reads text in quotes, or one word.
func (p *plainParser) scalar() *yaml.Node {
	n, start := p.node(yaml.ScalarNode, stringTag), p.column
	if quote := p.at(0); quote == '"' || quote == '\'' {
		text, _, closed := bytes.Cut(p.line[start+1:], []byte{quote})
		if !closed || bytes.IndexByte(text, '\\') >= 0 {
			return nil
		}
		if n.Style = yaml.SingleQuotedStyle; quote == '"' {
			n.Style = yaml.DoubleQuotedStyle
		}
		n.Value, p.column = p.word(text), p.column+len(text)+2
		return n
	}

	first := p.at(0)
	if !isAlphanumeric(first) && first != '/' {
		return nil
	}
	for c := first; isAlphanumeric(c) || strings.IndexByte("-./_@*", c) >= 0 || c == ':' && isAlphanumeric(p.at(1)); c = p.at(0) {
		p.column++
	}
	n.Value = p.word(p.line[start:p.column])
	if n.Tag = tagOf(n.Value); n.Tag == "" {
		return nil
	}
	return n
}

// tagOf returns "" for a word whose type only the library can tell.
func tagOf(word string) string {
	switch {
	case word == "true" || word == "false":
		return boolTag
	case word == "null":
		return nullTag
	case len(word) <= len("false") && (strings.EqualFold(word, "true") || strings.EqualFold(word, "false") || strings.EqualFold(word, "null")):
		return ""
	case word[0] == '/' || word[0] > '9' || strings.Count(word, "-") == 4: // The last is a UID.
		return stringTag
	case len(word) < 10 && (word[0] != '0' || len(word) == 1) && strings.Trim(word, "0123456789") == "":
		return intTag
	}
	return ""
}

func isAlphanumeric(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' }

// word shares one string among all the places that have the same text.
func (p *plainParser) word(text []byte) string {
	word, known := p.words[string(text)]
	if !known {
		word = string(text)
		p.words[word] = word
	}
	return word
}
