// Package credential finds the token in a request's headers, and takes it out
// of them. It does not know what a token means. No error quotes one.
package credential

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// The headers that have a grammar of their own.
const (
	Authorization = "authorization"
	Cookie        = "cookie"
	Subprotocols  = "sec-websocket-protocol"
)

// Places are where a token may be, beside "Authorization: Bearer". They are tried in this order.
type Places struct {
	Basic, WebSocket bool
	// Headers are in lower case.
	Headers, Cookies []string
}

// Token is what a request presents. It has no Text if the request has none.
type Token struct {
	Text string
	// Ambient tells that a browser sends it by itself, whichever site asks for the request.
	Ambient bool
}

// Find returns the token in the first place that has one, and an empty token is none. A fault in that place ends the search.
func (p *Places) Find(headers attributes.Headers) (Token, error) {
	token, err := p.inAuthorization(headers)
	token.Ambient = token.Ambient && token.Text != ""
	missing := func() bool { return token.Text == "" && err == nil }
	if p.WebSocket && missing() {
		token.Text, err = inSubprotocol(headers)
	}
	for i := 0; i < len(p.Headers) && missing(); i++ {
		token.Text, err = inHeader(headers, p.Headers[i], p.Headers[i])
	}
	for i := 0; i < len(p.Cookies) && missing(); i++ {
		token.Text, err = inCookie(headers, p.Cookies[i])
		token.Ambient = true
	}
	return token, err
}

func inHeader(headers attributes.Headers, name, shownAs string) (string, error) {
	value, lines := headers.Get(name)
	if lines > 1 || strings.Contains(value, ",") {
		return "", fmt.Errorf("the request has more than one credential in %s", shownAs)
	}
	return trim(value), nil
}

func (p *Places) inAuthorization(headers attributes.Headers) (Token, error) {
	header, err := inHeader(headers, Authorization, "Authorization")
	if header == "" {
		return Token{}, err
	}
	scheme, text, _ := strings.Cut(header, " ")
	switch {
	case p.Basic && strings.EqualFold(scheme, "basic"):
		pair, err := base64.StdEncoding.DecodeString(text)
		_, password, isPair := strings.Cut(string(pair), ":")
		if err != nil || !isPair && text != "" {
			return Token{}, errors.New("the Basic credentials are not USER:TOKEN in base64")
		}
		return Token{Text: password, Ambient: true}, nil
	case !strings.EqualFold(scheme, "bearer") || strings.Contains(text, " "):
		return Token{}, errors.New(`the Authorization header is not "Bearer TOKEN"`)
	}
	return Token{Text: text}, nil
}

func trim(text string) string { return strings.Trim(text, " \t") }

// APIKeyPrefix starts each key that we make. By it, a person or a scanner can tell what a leaked token is for.
const APIKeyPrefix = "kxa_"
