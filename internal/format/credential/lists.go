package credential

import (
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// subprotocolPrefix is kube-apiserver's. The token follows it, in base64url without padding.
const subprotocolPrefix = "base64url.bearer.authorization.k8s.io."

// items are those of a header that is a list, from all of its lines.
func items(headers attributes.Headers, name, separator string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, header := range headers {
			if header.Name != name {
				continue
			}
			for item := range strings.SplitSeq(header.Value, separator) {
				if item = trim(item); item != "" && !yield(item) {
					return
				}
			}
		}
	}
}

// without returns such a list without some of its items, and whether it had any of those.
func without(headers attributes.Headers, name, separator string, unwanted func(string) bool) (rest string, found bool) {
	var kept strings.Builder
	for item := range items(headers, name, separator) {
		if unwanted(item) {
			found = true
			continue
		}
		if kept.Len() > 0 {
			kept.WriteString(separator + " ")
		}
		kept.WriteString(item)
	}
	return kept.String(), found
}

// WithoutCookies returns the request's other cookies as one header value, and whether it has any of the named ones.
func WithoutCookies(headers attributes.Headers, names []string) (rest string, found bool) {
	return without(headers, Cookie, ";", func(pair string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return setsCookie(pair, name) })
	})
}

// WithoutSubprotocol does the same for the subprotocol that holds a token.
func WithoutSubprotocol(headers attributes.Headers) (rest string, found bool) {
	return without(headers, Subprotocols, ",", func(protocol string) bool { return strings.HasPrefix(protocol, subprotocolPrefix) })
}

// setsCookie also looks after each comma, where a proxy may have joined a second Cookie line on.
func setsCookie(pair, name string) bool {
	for part := range strings.SplitSeq(pair, ",") {
		if key, _, hasValue := strings.Cut(part, "="); hasValue && trim(key) == name {
			return true
		}
	}
	return false
}

// inCookie refuses a repeated cookie, since a neighbouring site can plant one of the same name.
// An empty one, as sites leave after signing out, is no token.
func inCookie(headers attributes.Headers, name string) (token string, err error) {
	seen := false
	for pair := range items(headers, Cookie, ";") {
		if !setsCookie(pair, name) {
			continue
		}
		if seen || strings.Contains(pair, ",") {
			return "", fmt.Errorf("the cookie %s is repeated, or has a comma beside it", name)
		}
		_, token, _ = strings.Cut(pair, "=")
		token, seen = trim(token), true
	}
	if len(token) > 1 && token[0] == '"' && token[len(token)-1] == '"' {
		token = token[1 : len(token)-1]
	}
	return token, nil
}

func inSubprotocol(headers attributes.Headers) (string, error) {
	if !opensWebSocket(headers) {
		return "", nil
	}
	encoded, tokens, others := "", 0, 0
	for protocol := range items(headers, Subprotocols, ",") {
		if text, isToken := strings.CutPrefix(protocol, subprotocolPrefix); isToken {
			encoded, tokens = text, tokens+1
		} else {
			others++
		}
	}
	token, err := base64.RawURLEncoding.DecodeString(encoded)
	switch {
	case tokens > 1:
		return "", errors.New("more than one WebSocket subprotocol holds a token")
	case err != nil || !utf8.Valid(token):
		return "", errors.New("the token in the WebSocket subprotocol is not text in base64url without padding")
	case len(token) > 0 && others == 0:
		// The backend must answer with one of the subprotocols, and must not repeat the token.
		return "", errors.New("a token in a WebSocket subprotocol needs another subprotocol beside it")
	}
	return string(token), nil
}
