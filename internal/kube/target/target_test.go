package target_test

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/target"
)

// The expected values follow "Differences from kube-apiserver" in docs/policy.md, and the limits in docs/operations.md.

func TestATargetIsDecodedOnce(t *testing.T) {
	longest := strings.Repeat("a", 64<<10-1)
	for raw, want := range map[string]target.Target{
		"/?a=b":              {Path: "/", Query: "a=b"},
		"/a/b/":              {Path: "/a/b/", Segments: []string{"a", "b"}},
		"/.well-known/.../a": {Path: "/.well-known/.../a", Segments: []string{".well-known", "...", "a"}},
		"/%61+b%20c/é":       {Path: "/a+b c/é", Segments: []string{"a+b c", "é"}},
		"/%252e%252e/a%3Fb":  {Path: "/%2e%2e/a?b", Segments: []string{"%2e%2e", "a?b"}},
		"/a?b=/../%zz;?c":    {Path: "/a", Segments: []string{"a"}, Query: "b=/../%zz;?c"},
		"/" + longest:        {Path: "/" + longest, Segments: []string{longest}},
	} {
		got, err := target.Parse(raw)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%.40s: %v\n%s", raw, err, diff)
		}
	}
}

func TestAnAmbiguousTargetIsRefusedWithItsCause(t *testing.T) {
	for cause, targets := range map[string][]string{
		`starts with "/"`:   {"", "*", "a/b", "http://example.com/a"},
		"empty segment":     {"//", "//a", "/a//b", "/a//"},
		"dot segment":       {"/.", "/a/../b", "/a/./", "/%2e%2E/a", "/.%2e", "/a%2F..%2Fb"},
		"control character": {"/a\tb", "/a\x7f", "/a b", "/a?b=\n", "/a%00", "/a%0d%0a", "/a%7F"},
		"percent escape":    {"/%", "/a%2", "/%zz"},
		"backslash":         {"/a%5Cb", "/a%5cb"},
		`'\\'`:              {`/a\b`},
		"';'":               {"/a;b"},
		"'#'":               {"/a#b"},
		"UTF-8":             {"/\xff", "/a?b=\xc0\xaf"},
		"longer than 65536": {"/" + strings.Repeat("a", 64<<10)},
	} {
		for _, raw := range targets {
			for _, parse := range []func(string) (target.Target, error){target.Parse, target.ParseWithSlashes} {
				if _, err := parse(raw + "?token=hunter2"); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
					t.Errorf("%.40q: got %v, want %q", raw, err, cause)
				}
			}
		}
	}
}

func TestAnEncodedSlashIsTakenOnlyOnRequest(t *testing.T) {
	for raw, want := range map[string][]string{"/a%2Fb/c": {"a/b", "c"}, "/vhosts/%2f": {"vhosts", "/"}, "/%2Fa%2F%2F": {"/a//"}} {
		if _, err := target.Parse(raw); !errors.Is(err, target.ErrEncodedSlash) {
			t.Errorf("Parse(%q): %v", raw, err)
		}
		if got, err := target.ParseWithSlashes(raw); !slices.Equal(got.Segments, want) || err != nil {
			t.Errorf("ParseWithSlashes(%q): %+v, %v", raw, got, err)
		}
	}
}

// A backend written in Go must read an accepted target as we do, whatever byte it holds.
func TestAnAcceptedTargetAgreesWithNetURL(t *testing.T) {
	for b := range 256 {
		char := string([]byte{byte(b)})
		for _, raw := range []string{"/a" + char + "b", "/" + char, "/a" + url.PathEscape(char), "/a?" + char} {
			got, err := target.Parse(raw)
			if err != nil {
				continue
			}
			if want, err := url.ParseRequestURI(raw); err != nil || got.Path != want.Path || got.Query != want.RawQuery {
				t.Errorf("%q: got %+v, want %#v, %v", raw, got, want, err)
			}
		}
	}
}

func TestMethods(t *testing.T) {
	for method, want := range map[string][2]string{
		"GET": {"get", "list"}, "HEAD": {"get", "list"}, "DELETE": {"delete", "deletecollection"},
		"POST": {"create", "create"}, "PUT": {"update", "update"}, "PATCH": {"patch", "patch"},
		"OPTIONS": {}, "get": {}, "M-SEARCH": {}, strings.Repeat("A", 256): {},
	} {
		if got := [2]string{target.ResourceVerb(method, true), target.ResourceVerb(method, false)}; got != want || target.CheckMethod(method) != nil {
			t.Errorf("%s: got %q, %v, want %q", method, got, target.CheckMethod(method), want)
		}
	}
	for _, method := range []string{"", "GET ", "GET\n", "G/T", "GÉT", strings.Repeat("A", 257)} {
		if target.CheckMethod(method) == nil {
			t.Errorf("took the method %q", method)
		}
	}
}

func TestFoldHeader(t *testing.T) {
	for name, want := range map[string]string{"x_remote.user": "x-remote-user", "x-b3~id": "x-b3-id", ":path": ":path"} {
		if got := target.FoldHeader(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
