package document

import "go.yaml.in/yaml/v4"

const (
	// maxDepth bounds nesting. Large CRD schemas reach about 60.
	maxDepth = 200
	// maxExpansion is how many times its own size aliases may make a document.
	maxExpansion = 100
	// bytesPerNode is how much text weighs as much as a node.
	bytesPerNode = 32
	// saturated stands for any size past the limit, and keeps sums from overflowing.
	saturated = 1 << 40
)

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
