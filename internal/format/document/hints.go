package document

import (
	"bytes"
	"regexp"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

const templateHint = "; this looks like an unrendered template: render it first, with helm template for a chart"

var (
	bareStar  = regexp.MustCompile(`(^|[\s\[,])\*(/|[\s\],]|$)`)
	bareBang  = regexp.MustCompile(`[:-] +!|\[ *!`)
	tabIndent = regexp.MustCompile(`^[ -]*\t`)
	// A template's action starts a line or a value; in quotes it is plain text.
	templateAction = regexp.MustCompile(`(?m)(^|[:-] )\s*\{\{`)
)

// isInvisible finds what comes along when text is copied from a page or a chat.
func isInvisible(r rune) bool {
	return r == '\u00a0' || r == '\u202f' || r == '\u200b' || r == '\u2060' || r == '\ufeff'
}

// doc is what the values of one chunk share.
type doc struct {
	Chunk
	problems *problem.List
	parser   *Parser
	// quiet tells that nobody reads the problems.
	quiet bool
}

func (d *doc) position(line, column int) problem.Position {
	if line == 1 {
		column += d.columnsBefore
	}
	return problem.Position{File: d.File, Line: d.LinesBefore + line, Column: column}
}

func (d *doc) reportSyntax(fault *syntaxError) {
	var line []byte
	n := 0
	for line = range bytes.Lines(d.Text) {
		if n++; n == fault.line {
			break
		}
	}
	hint := ""
	switch {
	case tabIndent.Match(line) && !d.JSON:
		hint = "; indent with spaces, not tabs"
	case bytes.HasPrefix(line, []byte("```")):
		hint = "; remove the Markdown fence"
	case bareStar.Match(line):
		hint = `; put the wildcard in quotes: "*"`
	case bareBang.Match(line) && !d.JSON:
		hint = `; put a value that starts with "!" in single quotes`
	case d.JSON && bytes.ContainsFunc(line, isTypographicQuote):
		hint = `; type " in place of typographic quotes`
	case templateAction.Match(d.Text):
		hint = templateHint
	case bytes.ContainsFunc(d.Text, isInvisible):
		hint = "; look for a no-break space or another invisible character here or just above"
	}
	d.problems.Errorf(d.position(fault.line, fault.column), "%s%s", fault.message, hint)
}
