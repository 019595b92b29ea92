package objects

import (
	"net/netip"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Expression is a condition that is not compiled yet. Its Text is empty if there is none.
type Expression struct {
	Text string
	At   problem.Position
}

// ParseRange reads an item of sourceRanges.
func ParseRange(text string, at At) netip.Prefix {
	prefix, err := netip.ParsePrefix(text)
	switch address, _ := netip.ParseAddr(text); {
	case address.IsValid():
		at.errorf("%q is an address and not a range: write %q", text, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
	case err != nil:
		at.errorf(`invalid range %q: write one such as "10.0.0.0/8" or "2001:db8::/32"`, text)
	case prefix.Addr().Is4In6():
		at.errorf(`the range %q would match nothing: write it as IPv4, such as "10.0.0.0/8"`, text)
	case prefix != prefix.Masked():
		at.errorf("%q could mean one address or a network: write %q or %q", text, netip.PrefixFrom(prefix.Addr(), prefix.Addr().BitLen()), prefix.Masked())
	}
	return prefix
}

func checkBounds(b *engines.Bounds, spec At) {
	if !b.Expires.IsZero() && !b.Expires.After(b.NotBefore) {
		spec.Key("expires").errorf("expires is not after notBefore, %s: correct one of them", b.NotBefore.Format(time.RFC3339))
	}
	refuseEmpty(b.SourceRanges, "sourceRanges", spec)
}

func refuseEmpty[T any](list []T, key string, spec At) {
	if isEmptyList(list) {
		spec.Key(key).errorf("spec.%s is an empty list: give it an item", key)
	}
}

func checkPatterns(patterns []string, key string, spec At) {
	for i, text := range patterns {
		if at := spec.Key(key).Item(i); text == "" {
			at.errorf("%s is required", key)
		} else if policyrule.MisplacesStar(text) {
			at.errorf(`invalid pattern %q: use "*" only once, at the end`, text)
		}
	}
}

// checkOwnSubjects is for our own kinds.
func checkOwnSubjects(subjects []rbacv1.Subject, list At) {
	checkSubjects(subjects, true, list)
	for _, subject := range subjects {
		if subject.Name == "*" {
			list.errorf(`"*" is not a wildcard in a subject: use the groups system:authenticated and system:unauthenticated`)
		}
		if subject.Namespace != "" && len(content.IsDNS1123Label(subject.Namespace)) > 0 {
			list.errorf("invalid namespace %q: for all ServiceAccounts use the group system:serviceaccounts", subject.Namespace)
		}
	}
}

// checkFavouredSubjects is for those of a Grant or of an exception, where one who is nobody only refuses too much.
func checkFavouredSubjects(subjects []rbacv1.Subject, list At) {
	checkOwnSubjects(subjects, list)
	for _, subject := range subjects {
		if subject.Name != "*" && strings.Contains(subject.Name, "*") {
			list.warnf("subjects have no patterns: %q matches only exactly that name", subject.Name)
		}
	}
}
