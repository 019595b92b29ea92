package acceptance_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/unused"
)

// These tests hold the tools that read a log to a running server, on random policies, route maps and requests.

// visit is a request to one of the checkedRoutes.
type visit struct {
	user                    attributes.User
	method, target, address string
}

func (v visit) sendTo(server *testkit.Server) testkit.Answer {
	return server.Send(testkit.Request(v.method, v.target, append(testkit.As(v.user.Name, v.user.Groups...), "x-address: "+v.address)...))
}

func randomVisits(d world.Dice, count int) (visits []visit) {
	users := world.Users()[1:] // Nothing is suggested for the first, who is anonymous.
	for range count {
		target := "/" + d.One("r0 r1 r2 r3") + d.One("/n1 /n2") + d.One("/x /xz /z")
		visits = append(visits, visit{users[d.IntN(len(users))], d.One("GET GET DELETE"), target, world.Addresses()[d.IntN(4)]})
	}
	return visits
}

// checkedRoutes saves routes that need up to three checks, or one of them. Each check names an object, so that a role can grant just that.
func checkedRoutes(t *testing.T, d world.Dice) string {
	var routes []string
	for i := range 4 {
		var checks []string
		for _, which := range d.Perm(3)[:min(i+1, 2+d.IntN(2))] {
			resource := []string{"pods", "jobs", "pods, subresource: log"}[which]
			checks = append(checks, fmt.Sprintf(`{resource: %s, namespace: %q, name: "{id}"}`, resource, d.One("{t} {t} n1")))
		}
		routes = append(routes, fmt.Sprintf(`- {name: r%d, match: {path: "/r%[1]d/{t}/{id}"}, %s: [%s]}`, i, d.One("require require require requireAny"), strings.Join(checks, ", ")))
	}
	return testkit.File(t, "routes.yaml", world.RouteMap(routes))
}

// answersTo runs a server for some visits.
func answersTo(t *testing.T, visits []visit, flags ...string) (answers []testkit.Answer) {
	server := testkit.Start(t, testkit.TrustHeaders(append(flags, "--client-address-header=x-address")...)...)
	for _, v := range visits {
		answers = append(answers, v.sendTo(server))
	}
	server.Stop()
	return answers
}

// record returns the answers, and their decision log or audit log.
func record(t *testing.T, visits []visit, asEvents bool, flags []string) ([]testkit.Answer, string) {
	log, flag := filepath.Join(t.TempDir(), "log"), "--decision-log"
	if asEvents {
		flag = "--audit-log-path"
	}
	return answersTo(t, visits, slices.Concat(flags, []string{flag, log})...), log
}

func withoutKind(policy world.Policy, kind string) world.Policy {
	policy.Manifests = slices.DeleteFunc(slices.Clone(policy.Manifests), func(m string) bool { return strings.Contains(m, "kind: "+kind+"\n") })
	return policy
}

// asOlderLog takes out the field that older servers did not write, from either kind of log.
func asOlderLog(t *testing.T, log string) string {
	field := regexp.MustCompile(`,\\?"upToGrant\\?":(true|false)`)
	return testkit.File(t, "older", field.ReplaceAllString(string(testkit.Must(os.ReadFile(log))), ""))
}

func TestWithWhatSuggestWritesRecordedRequestsPassButNoneThatOnlyAGrantAllowed(t *testing.T) {
	t.Parallel()
	var byRole, byGrant, refused int
	for seed := range uint64(9) {
		d := world.NewDice(seed)
		policy, routes, visits := d.WithGrants(d.Policy(), true), []string{"--routes", checkedRoutes(t, d)}, randomVisits(d, 300)
		// A role is for a name, so each name keeps its groups. Else one request's role would pass another that a Grant allowed.
		groups := map[string][]string{}
		for i := range visits {
			user := &visits[i].user
			if groups[user.Name] == nil {
				groups[user.Name] = user.Groups
			}
			user.Groups = groups[user.Name]
		}
		policy = withoutKind(policy, "DenyRule")
		_, flags := tree(t, policy)
		_, roles := tree(t, withoutKind(policy, "Grant"))
		recorded, log := record(t, visits, seed%2 == 0, slices.Concat(flags, routes))
		withoutGrants := answersTo(t, visits, slices.Concat(roles, routes)...)
		table := tables.OfWorld(t, policy)
		grantMatches := func(a attributes.Attributes) bool { return len(slices.Collect(table.Granter().Matching(&a))) > 0 }
		lines := linesOf(t, log)

		for name, args := range map[string][]string{
			"alone": {log}, "with the policy": append([]string{log}, flags...), "once the Grants are gone": append([]string{log}, roles...),
			"older log": {asOlderLog(t, log)}, "older log, with the policy": append([]string{asOlderLog(t, log)}, flags...),
		} {
			manifests, stderr, code := testkit.Run(t, append([]string{"suggest"}, args...)...)
			if code != 0 {
				t.Fatalf("seed %d, %s: %s", seed, name, stderr)
			}
			after, afterLog := record(t, visits, false, append([]string{"--policy", testkit.File(t, "suggested.yaml", manifests)}, routes...))
			afterLines := linesOf(t, afterLog)
			for i, v := range visits {
				matched := slices.ContainsFunc(lines[i].Questions(), grantMatches)
				// Another request may rightly have got a role for one of this one's alternatives.
				otherWay := afterLines[i].Alternatives > 1 && !grantMatches(afterLines[i].Attributes(v.user))
				passed, passes, onlyByGrant := recorded[i].Status == http.StatusOK, after[i].Status == http.StatusOK, withoutGrants[i].Status != http.StatusOK
				switch {
				case passed && onlyByGrant:
					byGrant++
					if passes && !otherWay {
						t.Fatalf("seed %d, %s: only a Grant allowed %+v, but it passes with\n%s\nafter\n%s", seed, name, v, manifests, policy)
					}
				case matched || strings.HasPrefix(name, "older"):
				case !passes:
					t.Fatalf("seed %d, %s: %+v does not pass with\n%s\n%s\nafter\n%s", seed, name, v, manifests, stderr, policy)
				case passed:
					byRole++
				default:
					refused++
				}
			}
		}
	}
	if byRole < 300 || byGrant < 300 || refused < 300 {
		t.Errorf("too one-sided: %d were allowed by a role, %d by a Grant, and %d refused", byRole, byGrant, refused)
	}
}

func linesOf(t *testing.T, log string) []*decisionlog.Line {
	reader := decisionlog.NewReader(bytes.NewReader(testkit.Must(os.ReadFile(log))))
	lines := slices.Collect(reader.Lines())
	testkit.Check(t, reader.Err())
	return lines
}

func TestWithoutWhatUnusedListsEachRecordedRequestKeepsItsAnswer(t *testing.T) {
	t.Parallel()
	var allowed, removed int
	for seed := range uint64(32) {
		d := world.NewDice(seed)
		policy, routes, visits := d.WithGrants(d.Policy(), true), []string{"--routes", checkedRoutes(t, d)}, randomVisits(d, 10+d.IntN(60))
		_, flags := tree(t, policy)
		before, log := record(t, visits, seed%2 == 0, slices.Concat(flags, routes))
		if seed%4 < 2 {
			flags = append(flags, routes...)
		}
		report := decode[unused.Report](t, append([]string{"unused", log}, flags...)...)
		idle := slices.Concat(report.Unused, report.UnusedSubjects)
		removed += len(idle) + len(report.UnusedRules)
		_, trimmed := tree(t, tables.Without(t, policy, idle, report.UnusedRules))
		for i, after := range answersTo(t, visits, slices.Concat(trimmed, routes)...) {
			if after.Status != before[i].Status {
				t.Fatalf("seed %d: %+v goes from %d to %d without %+v in\n%s", seed, visits[i], before[i].Status, after.Status, report, policy)
			}
			if after.Status == http.StatusOK {
				allowed++
			}
		}
	}
	if allowed < 150 || removed < 150 {
		t.Errorf("too one-sided: %d were allowed, and %d things removed", allowed, removed)
	}
}
