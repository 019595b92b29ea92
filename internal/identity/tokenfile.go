package identity

import (
	"bytes"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"iter"
	"regexp"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

// ParseTokenFile reads kube-apiserver's static token file, a line for each token:
//
//	token,user,uid,"group1,group2"
//
// No message quotes the file: in a broken line, any column may be the token.
func ParseTokenFile(file string, text []byte, problems *problem.List) Secrets {
	tokens := Secrets{}
	if !document.CheckText(file, text, 0, problems) {
		return tokens
	}
	for at, line := range tokenLines(file, text) {
		columns, err := splitTokenLine(line)
		if err != nil {
			problems.Errorf(at, "%v", err)
			continue
		}
		user := attributes.User{Name: columns[1], UID: columns[2]}
		for group := range strings.SplitSeq(columns[3], ",") {
			if group = strings.TrimSpace(group); group != "" {
				user.Groups = append(user.Groups, group)
			}
		}
		if strings.Join(columns[4:], "") != "" {
			problems.Warnf(at, `columns after the fourth are ignored: put several groups in one pair of quotes, "a,b"`)
		}
		key := sha256.Sum256([]byte(columns[0]))
		if _, twice := tokens[key]; twice {
			problems.Warnf(at, "this token is also on an earlier line, which it overrides")
		}
		tokens[key] = &Secret{User: builtin.Authenticated(user)}
	}
	return tokens
}

// tokenLines leaves out blank lines, empty rows and comments.
func tokenLines(file string, text []byte) iter.Seq2[problem.Position, []byte] {
	return func(yield func(problem.Position, []byte) bool) {
		at := problem.Position{File: file}
		for line := range bytes.Lines(text) {
			at.Line++
			// kube-apiserver knows no comments, and would accept "#old-token" as a token.
			line = bytes.TrimSpace(line)
			if len(bytes.Trim(line, `,"`)) > 0 && !bytes.HasPrefix(bytes.TrimPrefix(line, []byte(`"`)), []byte("#")) && !yield(at, line) {
				return
			}
		}
	}
}

var (
	heading       = regexp.MustCompile(`(?i)^[a-z_ -]*(token|secret|key|password|credential|bearer)s?,(user|user[_ -]?name|name),(u|user[_ -]?)?id$`)
	roundedNumber = regexp.MustCompile(`^\d(\.\d+)?E\+\d+$`)
)

// splitTokenLine returns at least four columns.
func splitTokenLine(line []byte) ([]string, error) {
	reader := csv.NewReader(bytes.NewReader(line))
	reader.TrimLeadingSpace = true
	columns, err := reader.Read()
	for i := range columns {
		columns[i] = strings.TrimSpace(columns[i])
	}
	switch {
	case bytes.Contains(line, []byte("\r")):
		return nil, errors.New("lines end in a bare carriage return: save the file with LF or CRLF")
	case err != nil:
		return nil, errors.New(`misplaced quote: write token,user,uid,"group1,group2"`)
	case len(columns) < 3:
		return nil, errors.New(`expected at least three columns, separated by commas: token,user,uid,"group1,group2"`)
	case columns[0] == "" || columns[1] == "":
		return nil, errors.New("the token or the user name is empty")
	case strings.EqualFold(columns[0], "token") || heading.MatchString(strings.Join(columns[:3], ",")):
		return nil, errors.New(`this looks like a heading, and would make its first word a valid token: remove it, or start it with "#"`)
	case roundedNumber.MatchString(columns[0]):
		return nil, errors.New("the token is a number that a spreadsheet has rounded, and is easy to guess: restore it, and format the column as text")
	case strings.ContainsAny(columns[0], " \t,"):
		return nil, errors.New("the token holds a space or a comma, so it could never be sent; columns are separated by commas")
	}
	return append(columns, ""), nil
}
