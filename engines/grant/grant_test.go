package grant_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

var (
	all        = []string{"*"}
	everything = []rbac.Rule{{PolicyRule: rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all, NonResourceURLs: all}}}
	noon       = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
)

type condition func(*attributes.Attributes) (bool, error)

func (c condition) Matches(_ context.Context, a *attributes.Attributes) (bool, error) { return c(a) }

func toAnn(g grant.Grant) *grant.Authorizer {
	g.Name, g.Subjects, g.Rules = "g", []rbacv1.Subject{{Kind: "User", Name: "ann"}}, everything
	if g.Namespaces == nil {
		g.Namespaces = all
	}
	return testkit.Must(grant.New([]*grant.Grant{&g}, nil))
}

func ask(t *testing.T, z *grant.Authorizer, a attributes.Attributes) engines.Decision {
	a.User.Name, a.Verb, a.ResourceRequest = "ann", "get", a.Path == ""
	return testkit.Must(z.Authorize(t.Context(), &a))
}

func TestTermsNameThePartThatFails(t *testing.T) {
	window := grant.Grant{Bounds: engines.Bounds{NotBefore: noon, Expires: noon.Add(time.Hour)}}
	office := grant.Grant{Bounds: engines.Bounds{SourceRanges: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}}
	from := func(address string) attributes.Attributes {
		return attributes.Attributes{ClientAddress: netip.MustParseAddr(address)}
	}
	when := func(matches bool, err error) grant.Grant {
		return grant.Grant{Condition: condition(func(*attributes.Attributes) (bool, error) { return matches, err })}
	}
	for _, c := range []struct {
		grant   grant.Grant
		request attributes.Attributes
		failure string
	}{
		{window, attributes.Attributes{Time: noon.Add(-1)}, "it starts at 2027-01-04T12:00:00Z"},
		{window, attributes.Attributes{Time: noon}, ""},
		{window, attributes.Attributes{Time: noon.Add(time.Hour - 1)}, ""},
		{window, attributes.Attributes{Time: noon.Add(time.Hour)}, "it expired at 2027-01-04T13:00:00Z"},
		{window, attributes.Attributes{}, "time is unknown"},
		{office, from("10.255.0.1"), ""},
		{office, from("::ffff:10.0.0.1"), ""},
		{office, from("11.0.0.1"), "it is for 10.0.0.0/8, and not for 11.0.0.1"},
		{office, attributes.Attributes{}, "address is unknown"},
		{when(true, nil), attributes.Attributes{}, ""},
		{when(false, nil), attributes.Attributes{}, "its condition is false"},
		{when(true, errors.New("no such key")), attributes.Attributes{}, "its condition failed: no such key"},
	} {
		want := map[bool]engines.Verdict{true: engines.Allow, false: engines.NoOpinion}[c.failure == ""]
		if got := ask(t, toAnn(c.grant), c.request); got.Verdict != want || !strings.Contains(got.Detail, c.failure) {
			t.Errorf("want %q, got %+v", c.failure, got)
		}
	}
}

func TestAPatternMatchesNoDotSegment(t *testing.T) {
	byName, byNamespace := toAnn(grant.Grant{Names: []string{"docs/*"}}), toAnn(grant.Grant{Namespaces: []string{"docs/*"}})
	for want, values := range map[engines.Verdict][]string{
		engines.Allow: {"docs/", "docs/a", "docs/a/b.txt", "docs/.hidden", "docs/a..b", "docs/...", "docs/100%", "docs/é%20.txt"},
		engines.NoOpinion: {
			"", "docs", "Docs/a", "docs/..", "docs/../x", "docs/./x", "docs/%2e%2E/x", "docs/.%2e", "docs/%252e%252e/x", `docs/a\..\..\x`,
			"docs/a%2f..%2fx", "docs/a%5C..", "docs/..;/x", "docs/.. /x", "docs/..%00",
			"docs/..%09/x", "docs/.%0a./x", "docs/%25%32%65%25%32%65/x", "docs/%u002e%u002E/x", "docs/%c0%ae%c0%ae/x", "docs/\uff0e\uff0e/x",
		},
	} {
		for _, value := range values {
			if ask(t, byName, attributes.Attributes{Name: value}).Verdict != want || ask(t, byNamespace, attributes.Attributes{Namespace: value}).Verdict != want {
				t.Errorf("%q: want %v", value, want)
			}
		}
	}
}

func TestNewRefusesWhatCouldBeReadInTwoWays(t *testing.T) {
	for _, g := range []grant.Grant{
		{Namespaces: all}, {Namespaces: all, ClusterRole: "view", Rules: everything}, {Rules: everything},
		{Rules: everything, Namespaces: []string{""}}, {Rules: everything, Namespaces: all, Names: []string{"*.txt"}},
	} {
		if _, err := grant.New([]*grant.Grant{&g}, nil); err == nil {
			t.Errorf("took %+v", g)
		}
	}
}

func TestAListOfRulesNeverShowsAConditionalGrantAsPlain(t *testing.T) {
	for _, c := range []struct {
		grant grant.Grant
		rules int
		note  string
	}{
		{grant.Grant{Names: []string{"a"}}, 1, ""},
		{grant.Grant{Namespaces: []string{"other"}, Bounds: engines.Bounds{Expires: noon}}, 0, ""},
		{grant.Grant{Names: []string{"a*"}}, 0, "for the names a*"},
		{grant.Grant{Bounds: engines.Bounds{Expires: noon}}, 0, "until 2027-01-04T12:00:00Z"},
	} {
		rules, err := toAnn(c.grant).RulesFor(t.Context(), attributes.User{Name: "ann"}, "dev")
		if len(rules.Resource) != c.rules || rules.Incomplete != (c.note != "") || !strings.Contains(fmt.Sprint(err), c.note) || len(rules.NonResource) > 0 {
			t.Errorf("%+v: got %+v, %v", c.grant, rules, err)
		}
	}
}

// naivelyAllows is the manual's text in code. It shares nothing with the engine.
func naivelyAllows(g *grant.Grant, a *attributes.Attributes) bool {
	matches := func(patterns []string, value string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			start, isPattern := strings.CutSuffix(pattern, "*")
			return isPattern && strings.HasPrefix(value, start) && !slices.Contains(strings.Split(value, "/"), "..") || !isPattern && pattern == value
		})
	}
	inScope := matches(g.Namespaces, a.Namespace)
	if a.Namespace == "" || !a.ResourceRequest {
		inScope = slices.Equal(g.Namespaces, all)
	}
	return inScope && (g.Names == nil || a.Name != "" && matches(g.Names, a.Name)) && slices.Contains(g.Rules[0].Verbs, a.Verb) &&
		slices.ContainsFunc(g.Subjects, func(s rbacv1.Subject) bool {
			return s.Kind == "User" && s.Name == a.User.Name || s.Kind == "Group" && slices.Contains(a.User.Groups, s.Name) ||
				s.Kind == "ServiceAccount" && "system:serviceaccount:"+s.Namespace+":"+s.Name == a.User.Name
		}) &&
		a.Time.Compare(g.NotBefore) >= 0 && (g.Expires.IsZero() || a.Time.Compare(g.Expires) < 0) &&
		(g.SourceRanges == nil || g.SourceRanges[0].Contains(a.ClientAddress)) && (g.Condition == nil || a.Name == a.User.Name)
}

func TestTheIndexAgreesWithANaiveEvaluator(t *testing.T) {
	allowed, asked := 0, 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		one := func(words string) string {
			choices := strings.Fields(words)
			return strings.TrimPrefix(choices[random.IntN(len(choices))], "-")
		}
		some := func(count int, words string) (list []string) {
			for range count {
				list = append(list, one(words))
			}
			return list
		}
		hour := func() time.Time { return noon.Add(time.Duration(random.IntN(4)) * time.Hour) }
		grants := make([]*grant.Grant, 1+random.IntN(24))
		for i := range grants {
			// Two long lists are indexed in another way.
			length := 1 + random.IntN(2) + 20*(random.IntN(12)/11)
			g := &grant.Grant{Name: fmt.Sprint(i), Rules: slices.Clone(everything), Namespaces: some(length, "a ab abc a* ab* abc* b A a/* a/.. c d e f g h *")}
			g.Rules[0].Verbs = some(2, "get list delete")
			for range length {
				g.Subjects = append(g.Subjects, rbacv1.Subject{Kind: one("User Group ServiceAccount"), Namespace: "n", Name: one("a b c d")})
			}
			for _, part := range some(2, "- - - names start end range condition") {
				switch part {
				case "names":
					g.Names = some(2, "a a/* a* * b")
				case "start":
					g.NotBefore = hour()
				case "end":
					g.Expires = hour()
				case "range":
					g.SourceRanges = []netip.Prefix{netip.MustParsePrefix(one("10.0.0.0/8 10.1.0.0/16 ::/0"))}
				case "condition":
					g.Condition = condition(func(a *attributes.Attributes) (bool, error) { return a.Name == a.User.Name, nil })
				}
			}
			grants[i] = g
		}
		z := testkit.Must(grant.New(grants, nil))
		for range 300 {
			a := attributes.Attributes{Verb: one("get list delete"), Time: hour(), Path: "/x"}
			a.User = attributes.User{Name: one("a b z system:serviceaccount:n:a"), Groups: some(random.IntN(3), "a b c z")}
			a.ClientAddress, _ = netip.ParseAddr(one("- 10.1.0.1 10.2.0.1 2001:db8::1"))
			if a.ResourceRequest = random.IntN(8) > 0; a.ResourceRequest {
				a.Path, a.Resource, a.Namespace, a.Name = "", "docs", one("- a ab abc abcd b A a/b a/.. z *"), one("- a b a/b a/../b ab")
			}
			want := ""
			if i := slices.IndexFunc(grants, func(g *grant.Grant) bool { return naivelyAllows(g, &a) }); i >= 0 {
				want, allowed = "Grant "+grants[i].Name, allowed+1
			}
			asked++
			if got := testkit.Must(z.Authorize(t.Context(), &a)); got.Source.Object != want || (got.Verdict == engines.Allow) != (want != "") {
				t.Fatalf("seed %d: %+v: got %+v, want %q", seed, a, got, want)
			}
		}
	}
	if allowed < asked/10 || allowed > asked*9/10 {
		t.Errorf("%d of %d were allowed: too one-sided to show much", allowed, asked)
	}
}

type inOwnFolder struct{}

func (inOwnFolder) String() string { return `request.resourceAttributes.name.startsWith("ann/")` }

func (inOwnFolder) Matches(_ context.Context, a *attributes.Attributes) (bool, error) {
	return strings.HasPrefix(a.Name, "ann/"), nil
}

func TestADotSegmentDoesNotGetPastACondition(t *testing.T) {
	z := toAnn(grant.Grant{Condition: inOwnFolder{}})
	for name, allowed := range map[string]bool{"ann/a.txt": true, "ann/../bob/a.txt": false, "ann/%2e%2e/bob": false} {
		if got := ask(t, z, attributes.Attributes{Name: name}); (got.Verdict == engines.Allow) != allowed || !allowed && !strings.Contains(got.Detail, "dot segment") {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
