package httpcheck

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
	"github.com/kube-extauthz/kube-extauthz/internal/format/override"
	"github.com/kube-extauthz/kube-extauthz/internal/format/payload"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

const (
	// maxAnswerBytes bounds the headers of an allow. Past 60 KiB, Envoy takes it for a failed call.
	maxAnswerBytes = 59 << 10
	// copiedHeader is where a proxy lists the headers that its configuration copies from our answer to the
	// request. A name may end in "*". Each shipped configuration overwrites it.
	copiedHeader = "x-authz-copied-headers"
	// maxCopied is far above what a configuration lists.
	maxCopied = 100
)

// edits returns what a proxy that asks over HTTP is to do to a request that passes.
// It fails if the proxy would not do that as we mean it.
func (mode Mode) edits(answer *decide.Answer) (set attributes.Headers, remove []string, err error) {
	list, _ := answer.Request.Headers.Get(copiedHeader)
	copied := strings.Fields(strings.ToLower(list))
	if len(copied) > maxCopied {
		return nil, nil, fmt.Errorf("%s lists more than %d headers", copiedHeader, maxCopied)
	}
	set, remove = answer.BackendHeaders()
	// That header is for one hop, so it cannot travel in our answer.
	set = slices.DeleteFunc(slices.Clone(set), func(h attributes.Header) bool { return h.Name == "connection" })
	for _, header := range set {
		if err := checkCopied(copied, header.Name); err != nil {
			return nil, nil, err
		}
	}
	if mode == Envoy {
		return editsForEnvoy(&answer.Request, frontend.WithStreamDuration(set, answer), remove)
	}
	set, err = editsByCopying(&answer.Request, copied, set, remove)
	return set, nil, err
}

// checkCopied lets a proxy be that lists nothing, since then we cannot tell.
func checkCopied(copied []string, name string) error {
	if len(copied) == 0 || policyrule.ListsPath(copied, name) {
		return nil
	}
	return fmt.Errorf("the proxy would pass on the client's %s: add it to the headers that the proxy copies from the check, and to X-Authz-Copied-Headers", name)
}

func editsForEnvoy(request *attributes.Request, set attributes.Headers, remove []string) (attributes.Headers, []string, error) {
	// Envoy shows us only the headers that its configuration lists. An override that we did not check must not arrive.
	for _, name := range override.Headers() {
		if _, seen := request.Headers.Get(name); seen == 0 {
			remove = append(remove, name)
		}
	}
	bytes := 0
	for _, header := range set {
		bytes += len(header.Name) + len(header.Value)
	}
	for _, name := range remove {
		bytes += len(name) + len(", ")
	}
	if bytes > maxAnswerBytes {
		return nil, nil, fmt.Errorf("the headers to set and to remove are longer than %d bytes", maxAnswerBytes)
	}
	return set, remove, nil
}

// editsByCopying is for a proxy that cannot be told to remove a header. It drops each header that it
// copies and the answer lacks, so those that are to stay as the client sent them go back in the answer.
func editsByCopying(request *attributes.Request, copied []string, set attributes.Headers, remove []string) (attributes.Headers, error) {
	for _, header := range request.Headers {
		_, isRemoved := slices.BinarySearch(remove, header.Name)
		switch {
		case !isRemoved:
		case target.FoldHeader(header.Name) != strings.ReplaceAll(strings.ReplaceAll(header.Name, "_", "-"), ".", "-"):
			// The proxies' own rules drop only the spellings with "_" and ".".
			return nil, errors.New("a header could be taken for one that only we may set")
		case !strings.ContainsAny(header.Name, "_."):
			if err := checkCopied(copied, header.Name); err != nil {
				return nil, err
			}
		}
	}
	for _, name := range append(copied, payload.TypeHeader) {
		_, isRemoved := slices.BinarySearch(remove, name)
		if _, lines := set.Get(name); lines > 0 || isRemoved {
			continue
		}
		if value, sent := joinedLines(request.Headers, name); sent {
			set = append(set, attributes.Header{Name: name, Value: value})
		}
	}
	return set, nil
}

func joinedLines(headers attributes.Headers, name string) (value string, sent bool) {
	var values []string
	for _, header := range headers {
		if header.Name == name {
			values = append(values, header.Value)
		}
	}
	if name == credential.Cookie {
		return strings.Join(values, "; "), len(values) > 0
	}
	return strings.Join(values, ", "), len(values) > 0
}
