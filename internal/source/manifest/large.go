package manifest

import (
	"iter"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// maxParsedBytes bounds what is parsed in one go. A cluster takes no object above 3 MiB.
const maxParsedBytes = 8 << 20

func (r *reader) chunk(parser *document.Parser, chunk document.Chunk) {
	if len(chunk.Text) > document.Large {
		if r.readInPieces(parser, chunk) {
			return
		}
		if r.plainlyForeign(chunk) {
			r.Skipped++
			return
		}
		if r.refusesSize(chunk) {
			return
		}
	}
	for _, v := range parser.Parse(chunk, &r.Problems) {
		r.document(v, "", "")
	}
}

func (r *reader) refusesSize(chunk document.Chunk) bool {
	if len(chunk.Text) > maxParsedBytes {
		r.Problems.Errorf(problem.Position{File: chunk.File, Line: chunk.LinesBefore + 1},
			"larger than the limit of %d MiB for one object, or for a List whose items cannot be read one by one: split it into several documents", maxParsedBytes>>20)
	}
	return len(chunk.Text) > maxParsedBytes
}

// plainlyForeign tells from a chunk's outline that reading it would only skip it.
func (r *reader) plainlyForeign(chunk document.Chunk) bool {
	trial := &reader{kinds: r.kinds}
	outline := chunk.Outline().Parse(&trial.Problems)
	if len(outline) != 1 {
		return false
	}
	trial.document(outline[0], "", "")
	return trial.Skipped == 1 && len(trial.Problems) == 0 && !mayDeny(outline[0].Fields().Get("kind").Text())
}

func mayDeny(kind string) bool { return strings.Contains(strings.ToLower(kind), "deny") }

// readInPieces reads a List in little memory. It returns false if the chunk must be parsed whole.
func (r *reader) readInPieces(parser *document.Parser, chunk document.Chunk) bool {
	trial := &reader{defaultNamespace: r.defaultNamespace, advise: r.advise, kinds: r.kinds, origin: r.origin, version: r.version}
	trial.Meter.Total = r.Meter.Total
	list, pieces, ok := chunk.CutItems(&trial.Problems)
	if !ok {
		return false
	}
	var faults problem.List
	trial.cutItems = func(yield func(document.Value) bool) {
		for piece := range pieces {
			if trial.refusesSize(piece) {
				continue
			}
			values := parser.Parse(piece, &faults)
			if ok = len(values) == 1 && len(faults) == 0; !ok {
				return
			}
			for _, item := range values[0].ReportingTo(&trial.Problems).Items() {
				if !yield(item) {
					return
				}
			}
		}
	}
	if trial.document(list, "", ""); ok {
		r.add(&trial.Objects)
		r.metered += trial.metered
		return true
	}
	r.Meter.Spent += trial.Meter.Spent
	if len(chunk.Text) > maxParsedBytes {
		r.Problems = append(r.Problems, faults...) // Nothing else will say why.
	}
	return false
}

// takeCutItems returns the items that were cut out of the outermost list, once.
func (r *reader) takeCutItems() (items iter.Seq[document.Value]) {
	items, r.cutItems = r.cutItems, nil
	return items
}
