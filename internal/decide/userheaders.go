package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

// maxUserHeaderBytes bounds the values of a request's UserHeaders together.
const maxUserHeaderBytes = 8 << 10

// HeaderFromUser is a header whose value waits for the caller to be known.
type HeaderFromUser struct {
	Name string
	// Fields stand between the Texts, of which there is one more. Each is "name", "uid" or "extra.KEY".
	Texts, Fields []string
}

// IsUserField tells whether a HeaderFromUser can have a field.
func IsUserField(field string) bool {
	key, isExtra := strings.CutPrefix(field, "extra.")
	return field == "name" || field == "uid" || isExtra && key != ""
}

// valueFor returns nothing if the user lacks a field. An anonymous one lacks all, or a backend would make an account for it.
func (h *HeaderFromUser) valueFor(user *attributes.User) string {
	value := h.Texts[0]
	for i, field := range h.Fields {
		texts := user.Extra[strings.TrimPrefix(field, "extra.")]
		switch field {
		case "name":
			texts = []string{user.Name}
		case "uid":
			texts = []string{user.UID}
		}
		text := joinNames(texts...)
		if text == "" || user.Name == attributes.Anonymous {
			return ""
		}
		value += text + h.Texts[i+1]
	}
	return value
}

// fillUserHeaders moves the plan's UserHeaders to those that it sets or removes.
func (e *evaluation) fillUserHeaders() {
	p, size := &e.Plan, 0
	for i := range p.UserHeaders {
		name, value := p.UserHeaders[i].Name, p.UserHeaders[i].valueFor(&e.User)
		if size += len(value); value == "" {
			p.RemoveHeaders = append(slices.Clip(p.RemoveHeaders), name)
		} else {
			p.SetHeaders = append(slices.Clip(p.SetHeaders), attributes.Header{Name: name, Value: value})
		}
	}
	if size > maxUserHeaderBytes {
		e.refuse(cause.Unauthenticated, fmt.Sprintf("the user's values would take more than %d KiB in headers for the backend", maxUserHeaderBytes>>10))
	}
}
