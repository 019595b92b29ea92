package bootstrap

import (
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// These are patterns for RE2, which Envoy matches against a whole value.

func pathPattern(path routes.Shape, literal func(string) string) string {
	var pattern strings.Builder
	for i, segment := range path {
		switch {
		case segment.Rest && i == len(path)-1 && segment.CustomMethod == "":
			return pattern.String() + "(/.*)?"
		case segment.Rest:
			pattern.WriteString("/.+")
		case segment.Variable != "":
			pattern.WriteString("/[^/]+")
		default:
			pattern.WriteString("/" + literal(segment.Literal))
		}
		if segment.CustomMethod != "" {
			pattern.WriteString(literal(":" + segment.CustomMethod))
		}
	}
	return pattern.String() + "/?"
}

// everySpelling takes each character as it is, or percent-encoded. Which ones normalize_path decodes is up to Envoy's release.
func everySpelling(text string) string {
	var pattern strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		pattern.WriteString("(")
		if r != utf8.RuneError && r != '/' && r != '%' {
			pattern.WriteString(regexp.QuoteMeta(text[:size]) + "|")
		}
		for _, b := range []byte(text[:size]) {
			pattern.WriteString("%" + hexDigit(b>>4) + hexDigit(b&15))
		}
		pattern.WriteString(")")
		text = text[size:]
	}
	return pattern.String()
}

func hexDigit(value byte) string {
	if value < 10 {
		return strconv.Itoa(int(value))
	}
	return fmt.Sprintf("[%x%X]", value, value)
}

func usualSpelling(text string) string { return regexp.QuoteMeta(url.PathEscape(text)) }

// hostPattern ignores case, trailing dots and the port, as the routes do.
func hostPattern(names []string) string {
	patterns := make([]string, len(names))
	for i, name := range names {
		labels := strings.Split(name, ".")
		for j, label := range labels {
			switch {
			case label == "*":
				labels[j] = ".+"
			case hosts.IsVariable(label):
				labels[j] = "[^.]+"
			default:
				labels[j] = regexp.QuoteMeta(label)
			}
		}
		patterns[i] = strings.Join(labels, `\.`)
	}
	return `(?i)(` + strings.Join(patterns, "|") + `)\.*(:[0-9]*)?`
}

func methodPattern(methods []string) string {
	patterns := make([]string, len(methods))
	for i, method := range methods {
		patterns[i] = regexp.QuoteMeta(method)
	}
	return "(?i)" + strings.Join(patterns, "|")
}
