package identity

import (
	"bytes"
	"regexp"
	"strings"

	certutil "k8s.io/client-go/util/cert"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

var (
	roundedNumber = regexp.MustCompile(`^\d(\.\d+)?E\+\d+$`)
	userHeading   = regexp.MustCompile(`(?i)^(user ?)?(name)?$`)
	uidHeading    = regexp.MustCompile(`(?i)^(u|user ?)?id$`)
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
		if userHeading.MatchString(columns[1]) && uidHeading.MatchString(columns[2]) {
			into.Warnf(at, `this looks like a heading, and its first word is a valid token: remove it, or start it with "#"`)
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
	case roundedNumber.MatchString(value):
		return "is a number that a spreadsheet has rounded: restore it, and format the column as text"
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
