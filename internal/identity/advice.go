package identity

import (
	"bytes"
	"strings"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// CheckTokenFile warns of lines that load, but that a spreadsheet or a word
// processor seems to have changed. Like ParseTokenFile it quotes nothing.
func CheckTokenFile(file string, text []byte, into *problem.List) {
	for at, line := range tokenLines(file, text) {
		columns, err := splitTokenLine(line)
		if err != nil {
			continue
		}
		warn := func(column, value string) {
			if fault := columnFault(value); fault != "" {
				into.Warnf(at, "%s %s", column, fault)
			}
		}
		warn("the token", columns[0])
		warn("the user", columns[1])
		for group := range strings.SplitSeq(columns[3], ",") {
			warn("a group", strings.TrimSpace(group))
		}
	}
}

func columnFault(value string) string {
	switch {
	case strings.ContainsAny(value, ";\t"):
		return "has a semicolon or a tab, which is part of the text: only commas separate columns and groups"
	case strings.Contains(value, " #"):
		return `has a "#", which is part of the text: a comment needs a line of its own`
	case strings.HasPrefix(value, "'"):
		return `starts with ', which is part of the text: quote with "`
	}
	return document.Misspelling(value)
}

// CheckBundle warns of authorities that the PEM decoder passes over in silence.
func CheckBundle(file string, text []byte, into *problem.List) {
	read, err := certutil.ParseCertsPEM(text)
	if written := bytes.Count(text, []byte("BEGIN CERTIFICATE")); err == nil && len(read) < written {
		into.Warnf(problem.Position{File: file}, "only %d of its %d certificates can be read: look for indented, joined or retyped lines", len(read), written)
	}
}
