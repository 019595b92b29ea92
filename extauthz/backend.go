package extauthz

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

const (
	remotePrefix = "x-remote-"
	uidHeader    = "x-remote-uid"
	userHeader   = "x-remote-user"
	groupHeader  = "x-remote-group"
)

// BackendHeaders says what to do to a request that Passes, before it goes on: remove every
// line of the headers in remove, and replace those in set. A backend can then trust its
// X-Remote-User and X-Remote-Group. Names are in lower case, and none is in both lists.
func (r *Result) BackendHeaders() (set attributes.Headers, remove []string) {
	set, remove = r.headerEdits()
	return r.keepEndToEnd(set), remove
}

// headerEdits returns remove sorted, and without the names in set: Envoy would remove those too.
func (r *Result) headerEdits() (set attributes.Headers, remove []string) {
	set = append(make(attributes.Headers, 0, 2+len(r.Plan.SetHeaders)), attributes.Header{Name: userHeader, Value: joinNames(r.User.Name)})
	if len(r.User.Groups) > 0 {
		set = append(set, attributes.Header{Name: groupHeader, Value: joinNames(r.User.Groups...)})
	}
	set = append(set, r.Plan.SetHeaders...)

	// These go even if we did not see them: Envoy's allowed_headers hides headers from us, not from the backend.
	remove = append(make([]string, 0, 12), "impersonate-group", "impersonate-uid", "impersonate-user", groupHeader, uidHeader)
	configured := len(remove)
	for _, name := range r.Plan.RemoveHeaders {
		remove = append(remove, strings.ToLower(name))
	}
	set, remove = r.hideCredentials(set, remove)
	isSet := func(name string) bool {
		_, lines := set.Get(name)
		return lines > 0
	}
	ours := foldedNames(r.Plan.SetHeaders, remove[configured:])
	for _, header := range r.Request.Headers {
		name := target.FoldHeader(header.Name)
		if _, isOurs := slices.BinarySearch(ours, name); isOurs || strings.HasPrefix(name, remotePrefix) || strings.HasPrefix(name, impersonatePrefix) {
			remove = append(remove, header.Name)
		}
	}
	slices.Sort(remove)
	return set, slices.DeleteFunc(slices.Compact(remove), isSet)
}

// keepEndToEnd adds a Connection header to set, if the client's names any of those. A proxy behind
// us would drop what it names, and the backend would see no identity. Envoy keeps it on an upgrade.
func (r *Result) keepEndToEnd(set attributes.Headers) attributes.Headers {
	var kept []string
	namesOurs := false
	for _, header := range r.Request.Headers {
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

// foldedNames are sorted, and spelt as the laxest backend reads them.
func foldedNames(set attributes.Headers, remove []string) []string {
	names := make([]string, 0, len(set)+len(remove))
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
