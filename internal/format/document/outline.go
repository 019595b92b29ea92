package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// maxOutlineKeys is far above the five or so that a Kubernetes object has at its top.
const maxOutlineKeys = 64

var topLevelKey = regexp.MustCompile(`^([A-Za-z]\w*|"\w+"|'\w+'):(\s|$)`)

// Outline returns the chunk with only the values of apiVersion and kind, and
// "x" for every other value at its top. That tells what kind of object a large
// chunk is, for none of the memory that parsing it would take. The outline is
// empty for a chunk that is not plainly one mapping.
func (c Chunk) Outline() Chunk {
	if c = c.preferJSON(); c.JSON {
		return Chunk{File: c.File, Text: outlineJSON(c.Text)}
	}
	return Chunk{File: c.File, Text: outlineYAML(c.body().Text)}
}

func isTypeKey(key string) bool { return key == "apiVersion" || key == "kind" }

func outlineYAML(text []byte) (outline []byte) {
	keys := 0
	for line := range bytes.Lines(text) {
		// YAML starts a new line after a bare carriage return too.
		if bytes.Contains(bytes.TrimRight(line, "\r\n"), []byte("\r")) {
			return nil
		}
		// These are comments, or lie inside a value. But before any key they start a
		// document that is no block mapping, where a key at the margin may be at any depth.
		if keys > 0 && bytes.ContainsAny(line[:1], " \t\r\n#-[]{},0123456789") {
			continue
		}
		key := topLevelKey.FindSubmatch(line[:min(len(line), maxPlainKey)])
		if keys++; key == nil || keys > maxOutlineKeys {
			return nil
		}
		if isTypeKey(strings.Trim(string(key[1]), `"'`)) {
			outline = append(outline, line...)
		} else {
			outline = fmt.Appendf(outline, "%s: x\n", key[1])
		}
	}
	return outline
}

func outlineJSON(text []byte) (outline []byte) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') || !json.Valid(text) {
		return nil
	}
	for keys := 0; decoder.More(); keys++ {
		var value json.RawMessage
		key, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil || keys == maxOutlineKeys {
			return nil
		}
		if !isTypeKey(fmt.Sprint(key)) {
			value = []byte("x")
		}
		outline = fmt.Appendf(outline, "%q: %s\n", key, value)
	}
	return outline
}
