package target

import "strings"

// FoldHeader spells a lower-case header name as the laxest backend reads it. One that makes a
// variable of it, as CGI does, may take any punctuation for "-". Pseudo-headers stay as they are.
func FoldHeader(name string) string {
	if strings.HasPrefix(name, ":") {
		return name
	}
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, name)
}
