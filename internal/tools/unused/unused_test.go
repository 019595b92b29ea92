package unused_test

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/replay"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/unused"
)

// record writes the log of some random requests, mostly allowed ones.
func record(t *testing.T, d world.Dice, p *access.Table, users []attributes.User, questions []attributes.Attributes) []byte {
	var log bytes.Buffer
	for tries, allowed := 0, 0; tries < 300 && allowed < 6; tries++ {
		user, question, decider := users[d.IntN(len(users))], questions[d.IntN(len(questions))], trial.New(p)
		decider.At.ClientAddress, _ = netip.ParseAddr(world.Addresses()[d.IntN(4)])
		result := decider.Checks(t.Context(), user, []attributes.Attributes{question}, 1)
		if result.Allowed() {
			allowed++
		} else if tries > 3 {
			continue
		}
		line := decisionlog.Line{
			Time: "2027-01-04T12:00:00.000000Z", ID: "1", ClientAddress: result.ClientAddress, Identity: decisionlog.IdentityOf(&user),
			Check: decisionlog.CheckOf(&question), Allowed: result.Allowed(), Status: result.Status,
		}
		testkit.Check(t, line.WriteEvent(&log))
	}
	return log.Bytes()
}

func TestWhatIsUnusedCanGoTogetherAndNothingElseCan(t *testing.T) {
	t.Parallel()
	users, questions := world.Users(), world.Questions()
	var idleCount, overlapping, needed int
	for seed := range uint64(60) {
		d := world.NewDice(seed)
		policy := d.WithGrants(d.Policy(), true)
		built := tables.OfWorld(t, policy)
		log := record(t, d, built, users, questions)
		reader := func() *decisionlog.Reader { return decisionlog.NewReader(bytes.NewReader(log)) }
		breaks := func(next world.Policy) bool {
			return len(testkit.Must(replay.Log(t.Context(), tables.OfWorld(t, next), reader())).Changes) > 0
		}
		report := testkit.Must(unused.Find(t.Context(), built, reader(), false))
		idle := slices.Concat(report.Unused, report.UnusedSubjects)
		trimmed := tables.Without(t, policy, idle, report.UnusedRules)
		if idleCount += len(idle); breaks(trimmed) {
			t.Fatalf("seed %d: removing %+v breaks\n%s\nunder\n%s", seed, report, log, policy)
		}
		if again := testkit.Must(unused.Find(t.Context(), tables.OfWorld(t, trimmed), reader(), false)); !again.Empty() {
			t.Fatalf("seed %d: %+v is left in\n%s", seed, again, trimmed)
		}
		for _, one := range report.Overlapping {
			if overlapping++; breaks(tables.Without(t, trimmed, []unused.Access{one}, nil)) {
				t.Fatalf("seed %d: removing %+v breaks\n%s\nunder\n%s", seed, one, log, trimmed)
			}
		}
		// A binding that the report does not name is needed, unless a Grant with terms stands in for it today.
		for i, manifest := range trimmed.Manifests {
			if !strings.Contains(manifest, "Binding\n") || slices.ContainsFunc(report.Overlapping, func(a unused.Access) bool {
				return strings.Contains(manifest, "name: "+a.Source.Object[len(a.Source.Object)-2:])
			}) {
				continue
			}
			rest := world.Policy{ABAC: trimmed.ABAC, Manifests: slices.DeleteFunc(slices.Delete(slices.Clone(trimmed.Manifests), i, i+1), func(m string) bool {
				return strings.Contains(m, "kind: Grant") && (strings.Contains(m, "expires") || strings.Contains(m, "sourceRanges") || strings.Contains(m, "condition"))
			})}
			if needed++; !breaks(rest) {
				t.Fatalf("seed %d: nothing in\n%s\nneeds\n%s\nunder\n%s", seed, log, manifest, trimmed)
			}
		}
	}
	if idleCount < 100 || overlapping < 10 || needed < 20 {
		t.Errorf("too few cases: %d unused, %d overlapping, %d needed", idleCount, overlapping, needed)
	}
}
