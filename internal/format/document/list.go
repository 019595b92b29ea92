package document

import (
	"bytes"
	"crypto/rand"
	"iter"
	"regexp"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// A parsed document takes many times the memory of its text, so a large List is parsed
// piece by piece. Where to cut is only a guess. The parser proves it: a piece that
// starts where an item does, and is a whole list by itself, also ends where an item does.

// pieceSize is about a hundred bindings.
const pieceSize = 32 << 10

var (
	itemsAtMargin = regexp.MustCompile(`(?m)^["']?items["']?:[ \t]*(#.*)?\r?\n?`)
	itemsKey      = regexp.MustCompile(`[\s,{]["']?items["']?\s*:\s*$`)
	blockItem     = regexp.MustCompile(`^ *-\s`)
)

// CutItems returns the document without what its "items" holds, and that in pieces, which each parse to one list.
// If it returns false, or a piece does not parse, as when it uses another's anchor, the chunk must be parsed whole.
func (c Chunk) CutItems(problems *problem.List) (rest Value, pieces iter.Seq[Chunk], ok bool) {
	c = c.preferJSON()
	cuts, inBrackets := c.itemCuts()
	if len(cuts) < 2 {
		return Value{}, nil, false
	}
	start, end := cuts[0], cuts[len(cuts)-1]
	if len(c.Text)-(end-start) > Large {
		return Value{}, nil, false
	}
	// Only the true list of items can come to hold a text that nobody could foresee.
	marker, shell := rand.Text(), c
	item, lines := `"`+marker+`"`, bytes.Repeat([]byte("\n"), bytes.Count(c.Text[start:end], []byte("\n")))
	if inBrackets {
		item = "[" + item
	} else {
		item = "- " + item
	}
	shell.Text = slices.Concat(c.Text[:start], []byte(item), lines, c.Text[end:])
	var faults problem.List
	values := shell.Parse(&faults)
	if len(values) != 1 || len(faults) > 0 || !slices.Equal(values[0].Quietly().Fields().Get("items").Texts(), []string{marker}) {
		return Value{}, nil, false
	}
	return values[0].ReportingTo(problems), c.pieces(cuts, inBrackets), true
}

// pieces puts each piece in brackets of its own, in place of the bracket or comma at each cut.
func (c Chunk) pieces(cuts []int, inBrackets bool) iter.Seq[Chunk] {
	return func(yield func(Chunk) bool) {
		rest := c.after(cuts[0])
		for i := 1; i < len(cuts); i++ {
			piece, size := rest, cuts[i]-cuts[i-1]
			piece.Text, rest = rest.Text[:size], rest.after(size)
			if inBrackets {
				piece.Text = slices.Concat([]byte("["), piece.Text[1:], []byte("]"))
			}
			if !yield(piece) {
				return
			}
		}
	}
}

// after returns the chunk from an offset on.
func (c Chunk) after(offset int) Chunk {
	passed := c.Text[:offset]
	if lastBreak := bytes.LastIndexByte(passed, '\n'); lastBreak >= 0 {
		c.LinesBefore += bytes.Count(passed, []byte("\n"))
		c.columnsBefore, passed = 0, passed[lastBreak+1:]
	}
	c.Text, c.columnsBefore = c.Text[offset:], c.columnsBefore+len(passed)
	return c
}

// itemCuts returns the offsets at which pieces start, and then the one at which the last ends.
func (c Chunk) itemCuts() (cuts []int, inBrackets bool) {
	body := bytes.TrimSpace(c.body().Text)
	if bytes.HasPrefix(body, []byte("{")) {
		for at, depth := range punctuation(c.Text, 0) {
			if c.Text[at] == '[' && depth == 2 && itemsKey.Match(c.Text[max(at-64, 0):at]) {
				return bracketCuts(c.Text, at), true
			}
		}
	} else if key := itemsAtMargin.FindIndex(c.Text); key != nil {
		if value := bytes.TrimSpace(c.Text[key[1]:]); bytes.HasPrefix(value, []byte("[")) {
			return bracketCuts(c.Text, key[1]+bytes.IndexByte(c.Text[key[1]:], '[')), true
		}
		return blockCuts(c.Text, key[1]), false
	}
	return nil, false
}

func bracketCuts(text []byte, open int) []int {
	cuts := []int{open}
	for at, depth := range punctuation(text, open) {
		if depth == 0 {
			return append(cuts, at)
		}
		if depth == 1 && text[at] == ',' && at-cuts[len(cuts)-1] > pieceSize {
			cuts = append(cuts, at)
		}
	}
	return nil
}

func blockCuts(text []byte, offset int) (cuts []int) {
	indent := 0
	for line := range bytes.Lines(text[offset:]) {
		content := bytes.TrimLeft(line, " ")
		column := len(line) - len(content)
		switch isItem := bytes.HasPrefix(content, []byte("-")) && blockItem.Match(line); {
		case len(bytes.TrimSpace(content)) == 0 || content[0] == '#':
		case cuts == nil && isItem:
			cuts, indent = []int{offset}, column
		case cuts == nil || column == 0 && !isItem:
			return append(cuts, offset)
		case isItem && column == indent && offset-cuts[len(cuts)-1] > pieceSize:
			cuts = append(cuts, offset)
		}
		offset += len(line)
	}
	return append(cuts, offset)
}

// splitStream cuts JSON that holds many values in a row, as jq prints them.
func (c Chunk) splitStream() (chunks []Chunk) {
	text, start := c.Text, 0
	for at, depth := range punctuation(text, 0) {
		if size := at + 1 - start; depth == 0 && text[at] == '}' && size > pieceSize {
			whole := c
			whole.Text, c, start = c.Text[:size], c.after(size), at+1
			chunks = append(chunks, whole)
		}
	}
	return append(chunks, c)
}

// punctuation yields the offset of each bracket and comma outside quotes and comments, and the depth after it.
func punctuation(text []byte, from int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		depth, last := 0, byte('[')
		for at := from; at < len(text); at++ {
			c := text[at]
			switch {
			case c <= ' ':
				continue
			case c == '#' && (at == 0 || text[at-1] <= ' '):
				at = closing(text, at, '\n')
				continue
			case (c == '"' || c == '\'') && slices.Contains([]byte(`[{,:'`), last):
				at = closing(text, at, c)
			case c == '[' || c == '{':
				depth++
			case c == ']' || c == '}':
				depth--
			}
			if last = c; slices.Contains([]byte("[]{},"), c) && !yield(at, depth) {
				return
			}
		}
	}
}

// closing returns the offset of the character that ends a string or a comment.
func closing(text []byte, open int, end byte) int {
	at := open + 1
	for ; at < len(text) && text[at] != end; at++ {
		if text[at] == '\\' && end == '"' {
			at++
		}
	}
	return at
}
