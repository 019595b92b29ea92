package document

import (
	"bytes"

	"go.yaml.in/yaml/v4"

	"github.com/kube-extauthz/kube-extauthz/internal/problem"
)

const (
	// maxDepth bounds nesting. Large CRD schemas reach about 60.
	maxDepth = 200
	// A parsed value takes about 200 bytes, however short its text. A document may have freeValues
	// and one more for every bytesPerValue, up to maxValues. A List of 100,000 bindings has 3 million, in 45 MB.
	freeValues    = 250_000
	bytesPerValue = 4
	maxValues     = 16_000_000
	// maxExpansion is how many times its own size aliases may make a document.
	maxExpansion = 100
	// bytesPerNode is how much text weighs as much as a node.
	bytesPerNode = 32
	// saturated stands for any size past the limit, and keeps sums from overflowing.
	saturated = 1 << 40
)

// fitsInMemory reports a chunk with too many values.
func (c Chunk) fitsInMemory(problems *problem.List) bool {
	var count valueCount
	at := problem.Position{File: c.File, Line: c.LinesBefore}
	for line := range bytes.Lines(c.Text) {
		at.Line++
		if count.add(line); count.held > freeValues && !c.JSON {
			problems.Errorf(at, `an item or a document in brackets has more than %d values here: write it in block style, with "- " and no brackets`, freeValues)
			return false
		}
	}
	limit := min(freeValues+len(c.Text)/bytesPerValue, maxValues)
	if at.Line = c.LinesBefore + 1; count.all > limit {
		problems.Errorf(at, "the document has about %d values, and the limit at its size is %d: split it, or move it out of the policy", count.all, limit)
	}
	return count.all <= limit
}

// valueCount comes before parsing, so it goes by the marks that can start a value, wherever they stand.
type valueCount struct {
	all int
	// held counts those inside the last brackets that follow no key, and depth how many are open. Such brackets
	// could be a key themselves, so the YAML library holds all their tokens, at five times the memory.
	held, depth int
}

func (c *valueCount) add(line []byte) {
	// No such line is inside brackets, so any that are open were in a string.
	if bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("- ")) {
		c.depth = 0
	}
	for i, b := range line {
		switch b {
		case '{', '[':
			if c.depth > 0 {
				c.depth++
			} else if !bytes.HasSuffix(line[:i], []byte(": ")) && c.held <= freeValues {
				c.depth, c.held = 1, 0
			}
		case '}', ']':
			c.depth = max(c.depth-1, 0)
			continue
		case '-', '?':
			if i+1 < len(line) && line[i+1] > ' ' {
				continue
			}
		case ',', ':':
		default:
			continue
		}
		if c.all++; c.depth > 0 {
			c.held++
		}
	}
}

// withinLimits reports a document that is too deep, or that its aliases would
// blow up, in time proportional to its text.
func (v Value) withinLimits() bool {
	var m measurer
	whole := m.measure(v.node)
	switch {
	case whole.size > maxExpansion*m.written:
		v.Errorf("aliases expand this document to over %d times its size, or refer to themselves", maxExpansion)
	case whole.depth > maxDepth:
		v.Errorf("the document is nested deeper than %d levels", maxDepth)
	default:
		return true
	}
	return false
}

type extent struct{ size, depth int64 }

type measurer struct {
	written int64
	anchors map[*yaml.Node]extent
}

func (m *measurer) measure(n *yaml.Node) extent {
	own := 1 + int64(len(n.Value))/bytesPerNode
	m.written += own
	if n.Kind == yaml.AliasNode {
		if e, ok := m.anchors[n.Alias]; ok {
			return e
		}
		return extent{size: saturated} // The alias is inside its own anchor.
	}
	e := extent{size: own}
	for _, child := range n.Content {
		c := m.measure(child)
		e.size, e.depth = min(e.size+c.size, saturated), max(e.depth, c.depth+1)
	}
	if n.Anchor != "" {
		if m.anchors == nil {
			m.anchors = map[*yaml.Node]extent{}
		}
		m.anchors[n] = e
	}
	return e
}
