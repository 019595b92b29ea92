package payload

import (
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"regexp"
	"strconv"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

const (
	// maxParts is below the 1,000 at which Go, PHP, Django and Starlette stop.
	maxParts = 500
	// maxPartHeaderBytes is below the 5 KiB at which PHP starts another line.
	maxPartHeaderBytes = 4 << 10
)

// Part is a field or a file of a multipart form.
type Part struct {
	Name, Content string
	// MayBeFile tells that it has a file's name or type, so that some backend keeps it apart from the fields.
	MayBeFile bool
}

// The errors follow the words "the body".
var (
	errFormType     = errors.New("is not labelled as a plain form: write multipart/form-data; boundary=B, with up to 70 letters, digits and _.+- for B")
	errFraming      = errors.New("is not a plain multipart form: end each line with CRLF, put nothing before the first boundary or after the last, and keep the boundary out of the parts")
	errPartHeaders  = errors.New(`has a part that is not plain: write Content-Disposition: form-data; name="NAME", with at most a filename, a Content-Type and a true Content-Length`)
	errTooManyParts = fmt.Errorf("has more than %d parts", maxParts)
)

var (
	formType = regexp.MustCompile(`^multipart/form-data(?:; ?charset=(?i:utf-8))?; ?boundary=(?:([\w.+-]{1,70})|"([\w.+-]{1,70})")(?:; ?charset=(?i:utf-8))?$`)
	// A file's name may have ";" and escapes, or else "=": with both, a lax backend could find a second name in it.
	// .NET repeats it as filename*.
	partDisposition = regexp.MustCompile(`^form-data; name=(?:"([\w.\[\]-]+)"|([\w.-]+))` +
		`(; filename=(?:"[^"\\\x00-\x1f;]*"|"(?:[^"\\\x00-\x1f=]|\\["\\])*"|[\w.-]+)(?:; filename\*=[\w.%'-]+)?)?$`)
	partType = regexp.MustCompile(`^([\w.+-]+/[\w.+-]+)(?:; ?charset=(?:utf-8|us-ascii|iso-8859-1)|; ?codecs=[\w.,-]+)?$`)
)

// Parts reads a multipart form, if it is written in the one way on which backends agree.
// The parts share the body's memory. Its error follows the words "the body".
func Parts(headers attributes.Headers, body string) (parts []Part, err error) {
	boundary, err := boundaryOf(headers)
	if err != nil {
		return nil, err
	}
	// The library forgives much. So rest follows it through the body, and holds each byte to the plain form.
	reader, delimiter := multipart.NewReader(strings.NewReader(body), boundary), "--"+boundary
	for rest := body; rest != delimiter+"--\r\n" && rest != delimiter+"--"; {
		if len(parts) == maxParts {
			return nil, errTooManyParts
		}
		text, opens := strings.CutPrefix(rest, delimiter+"\r\n")
		head, text, hasHead := strings.Cut(text, "\r\n\r\n")
		if !opens || !hasHead || len(head) > maxPartHeaderBytes || strings.Contains(head, delimiter) {
			return nil, errFraming
		}
		content, ok := nextContent(reader, text)
		if !ok || strings.Contains(content, delimiter) {
			return nil, errFraming
		}
		if rest, ok = strings.CutPrefix(text[len(content):], "\r\n"); !ok {
			return nil, errFraming
		}
		part, ok := partOf(head, content)
		if !ok {
			return nil, errPartHeaders
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func boundaryOf(headers attributes.Headers) (string, error) {
	written, _ := headers.Get(TypeHeader)
	match := formType.FindStringSubmatch(trim(written))
	if _, err := TypeOf(headers); err != nil || match == nil || strings.Trim(match[1]+match[2], "-") == "" {
		return "", errFormType
	}
	return match[1] + match[2], CheckEncoding(headers)
}

// nextContent returns as much of text as the library finds in the next part.
func nextContent(reader *multipart.Reader, text string) (content string, ok bool) {
	part, err := reader.NextRawPart()
	if err != nil {
		return "", false
	}
	size, err := io.Copy(io.Discard, part)
	if err != nil || size > int64(len(text)) {
		return "", false
	}
	return text[:size], true
}

func partOf(head, content string) (part Part, ok bool) {
	part.Content = content
	seen := map[string]bool{}
	for line := range strings.SplitSeq(head, "\r\n") {
		name, value, _ := strings.Cut(line, ": ")
		name = strings.ToLower(name)
		if seen[name] || len(name)+len(": ")+len(value) != len(line) {
			return part, false
		}
		seen[name] = true
		switch name {
		case "content-disposition":
			match := partDisposition.FindStringSubmatch(value)
			if match == nil {
				return part, false
			}
			part.Name, part.MayBeFile = match[1]+match[2], part.MayBeFile || match[3] != ""
		case TypeHeader:
			match := partType.FindStringSubmatch(strings.ToLower(value))
			if match == nil || strings.HasPrefix(match[1], "multipart/") {
				return part, false
			}
			part.MayBeFile = part.MayBeFile || match[1] != "text/plain"
		case "content-length":
			if value != strconv.Itoa(len(content)) {
				return part, false
			}
		default:
			return part, false
		}
	}
	// RFC 7578 lets that field name the charset of the others.
	return part, part.Name != "" && !strings.EqualFold(part.Name, "_charset_")
}
