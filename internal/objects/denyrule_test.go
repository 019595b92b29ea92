package objects_test

import (
	"math/rand/v2"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
)

type nowhere struct{}

func (nowhere) Locate([]objects.Step) (problem.Position, bool) { return problem.Position{}, false }

// mostly returns the sound value nine times in ten.
func mostly[T any](random *rand.Rand, sound T, others ...T) T {
	if random.IntN(10) > 0 {
		return sound
	}
	return others[random.IntN(len(others))]
}

func randomRule(random *rand.Rand, at objects.At) *deny.Rule {
	subjects := func(name string) []rbacv1.Subject {
		kind := mostly(random, "User", "Group", "group", "", "ServiceAccount")
		return mostly(random, []rbacv1.Subject{{Kind: kind, Name: mostly(random, name, "", "*")}}, nil)
	}
	rule := &deny.Rule{Name: "d", Subjects: subjects("ann"), ExceptSubjects: subjects("bob")}
	rule.Namespaces = mostly(random, nil, []string{"dev-*"}, []string{"*-dev"}, []string{"*", "a*b"})
	rule.NotBefore, rule.Expires = time.Unix(2, 0), time.Unix(mostly[int64](random, 3, 2, 1), 0)
	rule.SourceRanges = append(rule.SourceRanges, objects.ParseRange(mostly(random, "10.0.0.0/8", "", "::ffff:10.0.0.0/104"), at))
	part := rbacv1.PolicyRule{Verbs: mostly(random, []string{"get"}, nil)}
	if random.IntN(2) == 0 {
		part.APIGroups, part.Resources = mostly(random, []string{""}, nil), mostly(random, []string{"pods"}, nil)
	} else {
		part.NonResourceURLs = mostly(random, []string{"/keys/*"}, []string{"keys"}, []string{"/*/a"}, []string{"keys", "*"})
	}
	rule.Rules = mostly(random, []rbacv1.PolicyRule{part}, nil)
	return rule
}

// The engine denies every request while a rule has a fault, so such a rule must never load.
func TestEachFaultThatTheEngineFindsIsALoadError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var faulty, loaded int
	for range 5000 {
		var problems problem.List
		at := objects.Root(nowhere{}, "DenyRule d", &problems)
		rule := objects.DenyRule{Rule: randomRule(random, at)}
		rule.Check(true, at)
		loads, fault := len(problems.Errors()) == 0, deny.New([]*deny.Rule{rule.Rule}).Err()
		switch {
		case loads && fault != nil:
			t.Fatalf("%+v loads, but the engine says: %v", rule.Rule, fault)
		case loads:
			loaded++
		case fault != nil:
			faulty++
		}
	}
	if min(faulty, loaded) < 1000 {
		t.Errorf("too few cases: %d rules have a fault, and %d load", faulty, loaded)
	}
}
