package webhook

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/remote"
)

// keyOf puts its length before every string and list, so that no two questions
// read alike. JSON would not do: it writes all invalid UTF-8 the same way.
func keyOf(a *attributes.Attributes) remote.Key {
	b := make([]byte, 0, 512)
	b = appendList(b, a.User.Name, a.User.UID, a.Verb)
	b = appendList(b, a.User.Groups...)
	b = appendCount(b, len(a.User.Extra))
	if len(a.User.Extra) > 0 {
		for _, name := range slices.Sorted(maps.Keys(a.User.Extra)) {
			b = appendList(appendList(b, name), a.User.Extra[name]...)
		}
	}
	if !a.ResourceRequest {
		return sha256.Sum256(appendList(b, a.Path))
	}
	b = appendList(b, a.Namespace, a.APIGroup, a.APIVersion, a.Resource, a.Subresource, a.Name)
	b = appendCount(b, len(a.FieldSelector))
	for _, r := range a.FieldSelector {
		b = appendList(appendList(b, r.Key, string(r.Operator)), r.Values...)
	}
	for _, r := range a.LabelSelector {
		b = appendList(appendList(b, r.Key, string(r.Operator)), r.Values...)
	}
	return sha256.Sum256(b)
}

func appendCount(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

func appendList(b []byte, texts ...string) []byte {
	b = appendCount(b, len(texts))
	for _, text := range texts {
		b = append(appendCount(b, len(text)), text...)
	}
	return b
}

// controlledBytes is the size of what a requester is free to choose.
func controlledBytes(a *attributes.Attributes) int {
	return len(a.Verb) + len(a.Namespace) + len(a.APIGroup) + len(a.APIVersion) +
		len(a.Resource) + len(a.Subresource) + len(a.Name) + len(a.Path)
}
