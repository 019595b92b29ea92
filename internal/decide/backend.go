package decide

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// The headers in which the backend finds who the caller is. No other that starts alike reaches it.
const (
	RemotePrefix = "x-remote-"
	UIDHeader    = "x-remote-uid"
	UserHeader   = "x-remote-user"
	GroupHeader  = "x-remote-group"
)

// headerEdits returns remove sorted, and without the names in set: Envoy would remove those too.
func (e *evaluation) headerEdits() (set attributes.Headers, remove []string) {
	set = append(e.space.set[:0], attributes.Header{Name: UserHeader, Value: joinNames(e.User.Name)})
	if len(e.User.Groups) > 0 {
		set = append(set, attributes.Header{Name: GroupHeader, Value: joinNames(e.User.Groups...)})
	}
	if e.identityToken != "" {
		set = append(set, attributes.Header{Name: IdentityHeader, Value: e.identityToken})
	}
	set = append(set, e.Plan.SetHeaders...)

	// These go even if we did not see them: Envoy's allowed_headers hides headers from us, not from the backend.
	remove = append(e.space.remove[:0], "impersonate-group", "impersonate-uid", "impersonate-user", GroupHeader, UIDHeader)
	if e.decider.Identities != nil {
		remove = append(remove, IdentityHeader)
	}
	configured := len(remove)
	for _, name := range e.Plan.RemoveHeaders {
		remove = append(remove, strings.ToLower(name))
	}
	set, remove = e.hideCredentials(set, remove)
	isSet := func(name string) bool {
		_, lines := set.Get(name)
		return lines > 0
	}
	ours := foldedNames(make([]string, 0, 8), e.Plan.SetHeaders, remove[configured:])
	// Folding keeps a name's first letter, so that letter rules most headers out.
	initials := letterBit(RemotePrefix) | letterBit(impersonatePrefix)
	for _, name := range ours {
		initials |= letterBit(name)
	}
	for _, header := range e.Request.Headers {
		if initials&letterBit(header.Name) == 0 || header.Name == UserHeader || header.Name == GroupHeader {
			continue
		}
		name := target.FoldHeader(header.Name)
		if _, isOurs := slices.BinarySearch(ours, name); isOurs || strings.HasPrefix(name, RemotePrefix) || strings.HasPrefix(name, impersonatePrefix) {
			remove = append(remove, header.Name)
		}
	}
	slices.Sort(remove)
	remove = slices.DeleteFunc(slices.Compact(remove), isSet)
	return e.keepEndToEnd(set), remove
}

// keepEndToEnd adds a Connection header to set, if the client's names any of those. A proxy behind
// us would drop what it names, and the backend would see no identity. Envoy keeps it on an upgrade.
func (e *evaluation) keepEndToEnd(set attributes.Headers) attributes.Headers {
	var kept []string
	namesOurs := false
	for _, header := range e.Request.Headers {
		if header.Name != "connection" {
			continue
		}
		for name := range strings.SplitSeq(header.Value, ",") {
			if _, lines := set.Get(strings.ToLower(strings.TrimSpace(name))); lines > 0 {
				namesOurs = true
			} else if name = strings.TrimSpace(name); httpguts.ValidHeaderFieldName(name) {
				kept = append(kept, name)
			}
		}
	}
	if !namesOurs {
		return set
	}
	return append(set, attributes.Header{Name: "connection", Value: strings.Join(kept, ", ")})
}

// letterBit has a bit for each first letter, and one for all other starts.
func letterBit(name string) uint32 {
	if name == "" || name[0] < 'a' || name[0] > 'z' {
		return 1 << 26
	}
	return 1 << (name[0] - 'a')
}

// foldedNames are sorted, and spelt as the laxest backend reads them.
func foldedNames(names []string, set attributes.Headers, remove []string) []string {
	for _, header := range set {
		names = append(names, target.FoldHeader(header.Name))
	}
	for _, name := range remove {
		names = append(names, target.FoldHeader(name))
	}
	slices.Sort(names)
	return names
}

// joinNames makes a header value from which a backend gets each name back whole.
func joinNames(names ...string) string {
	const hexDigits = "0123456789ABCDEF"
	text := make([]byte, 0, 128)
	for n, name := range names {
		if n > 0 {
			text = append(text, ',')
		}
		plainFrom := 0
		for i := range len(name) {
			// HTTP would trim a space at either end, and turn " admin" into "admin".
			c := name[i]
			if c == ',' || c == '%' || c < ' ' || c > '~' || c == ' ' && (i == 0 || i == len(name)-1) {
				text, plainFrom = append(append(text, name[plainFrom:i]...), '%', hexDigits[c>>4], hexDigits[c&0xf]), i+1
			}
		}
		text = append(text, name[plainFrom:]...)
	}
	if len(names) == 1 && len(text) == len(names[0]) {
		return names[0]
	}
	return string(text)
}
