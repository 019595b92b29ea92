//go:build e2e

package e2e_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/sar"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

var seed = flag.Uint64("seed", 1, "the seed of the differential test")

const (
	rounds                 = 8
	questionsPerRound      = 3000
	impersonationsPerRound = 150
	allowedByRBAC          = "RBAC: allowed by "
)

type answer = authorizationv1.SubjectAccessReviewStatus

// TestE2EDifferential gives a real kube-apiserver random policies, and puts the
// same questions to it, to us with the same objects in files, and to us
// following that cluster.
func TestE2EDifferential(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(*seed, 0))}
	t.Logf("-seed=%d", *seed)
	a := newArena(t, d.abac())
	outcomes := map[string]int{}
	for round := 0; round < rounds && !t.Failed(); round++ {
		a.install(round, append(d.rbac(), d.graph()...))
		a.compareQuestions(times(questionsPerRound, func(int) question { return d.question() }), outcomes)
		for range impersonationsPerRound {
			outcomes[a.compareImpersonation(d.word("ann-token bob-token"), d.impersonation())]++
		}
	}
	if t.Failed() {
		return
	}
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		t.Logf("%6d %s", outcomes[outcome], outcome)
	}
	// Agreement means little unless all kinds of answer are common.
	const questions, impersonations = rounds * questionsPerRound, rounds * impersonationsPerRound
	for outcome, least := range map[string]int{
		"refused": questions / 4, "allowed by RBAC": questions / 8, "allowed to a node": questions / 20, "allowed to another": questions / 100,
		"impersonation 201": impersonations / 10, "impersonation 403": impersonations / 10,
	} {
		if outcomes[outcome] < least {
			t.Errorf("only %d times %q, want at least %d", outcomes[outcome], outcome, least)
		}
	}
}

func ask(c *kube.Client, q question) (answer, error) {
	review, err := kube.Create(c, "/apis/authorization.k8s.io/v1/subjectaccessreviews", &authorizationv1.SubjectAccessReview{
		TypeMeta: typed("authorization.k8s.io/v1", "SubjectAccessReview"), Spec: q,
	})
	if err != nil {
		return answer{}, fmt.Errorf("%s: %w", testkit.Must(json.Marshal(q)), err)
	}
	return review.Status, nil
}

func (a *arena) compareQuestions(questions []question, outcomes map[string]int) {
	theirs, differences := a.askAll(a.real, questions), 0
	for _, us := range a.ours {
		for i, ours := range a.askAll(us, questions) {
			if a.agree(&questions[i], theirs[i], ours) {
				continue
			}
			a.t.Errorf("%s\n%s: %+v\n%s: %+v", testkit.Must(json.Marshal(questions[i])), a.real.name, theirs[i], us.name, ours)
			if differences++; differences == 10 {
				a.t.FailNow()
			}
		}
	}
	for i, verdict := range theirs {
		switch {
		case !verdict.Allowed:
			outcomes["refused"]++
		case strings.HasPrefix(verdict.Reason, allowedByRBAC):
			outcomes["allowed by RBAC"]++
		case slices.Contains(questions[i].Groups, "system:masters"):
			outcomes["allowed to system:masters"]++
		case slices.Contains(questions[i].Groups, "system:nodes"):
			outcomes["allowed to a node"]++
		default:
			// Which leaves ABAC. Like Node, it gives no reason.
			outcomes["allowed to another"]++
		}
	}
}

func (a *arena) askAll(c *contender, questions []question) []answer {
	answers := make([]answer, len(questions))
	var asking errgroup.Group
	asking.SetLimit(8)
	for i := range questions {
		asking.Go(func() (err error) {
			answers[i], err = ask(c.clients["root-token"], questions[i])
			return err
		})
	}
	testkit.Check(a.t, asking.Wait())
	return answers
}

// agree wants the same answer to the letter, but for the order of bindings,
// which kube-apiserver visits as its cache has them.
func (a *arena) agree(q *question, theirs, ours answer) bool {
	if theirs.Reason != ours.Reason && theirs.Allowed && a.explains(q, theirs.Reason) && a.explains(q, ours.Reason) {
		ours.Reason = theirs.Reason
	}
	theirs.Reason, ours.Reason = sortMissingRoles(theirs.Reason), sortMissingRoles(ours.Reason)
	return theirs == ours
}

// explains tells whether some binding, taken alone, allows with this very reason.
func (a *arena) explains(q *question, reason string) bool {
	attributes, _ := sar.Attributes(q)
	return strings.HasPrefix(reason, allowedByRBAC) && slices.ContainsFunc(a.eachBinding, func(alone *rbac.Authorizer) bool {
		return testkit.Must(alone.Authorize(a.t.Context(), &attributes)).Reason == reason
	})
}

func sortMissingRoles(reason string) string {
	before, rest, found := strings.Cut(reason, "RBAC: [")
	if !found {
		return reason
	}
	list, after, _ := strings.Cut(rest, "]")
	return fmt.Sprint(before, "RBAC: ", slices.Sorted(strings.SplitSeq(list, ", ")), after)
}

// compareImpersonation asks everyone who the caller is, and returns the outcome.
func (a *arena) compareImpersonation(token string, headers []string) string {
	type identity struct {
		Code int
		User authenticationv1.UserInfo
		// Message is that of a refusal.
		Message string
	}
	whoami := func(c *contender) (id identity) {
		code, body, err := c.clients[token].Send(http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews",
			[]byte(`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`), headers...)
		testkit.Check(a.t, err)
		var review authenticationv1.SelfSubjectReview
		var refusal metav1.Status
		if code == http.StatusCreated {
			testkit.Check(a.t, json.Unmarshal(body, &review))
		} else {
			testkit.Check(a.t, json.Unmarshal(body, &refusal))
		}
		return identity{code, review.Status.UserInfo, sortMissingRoles(refusal.Message)}
	}
	theirs := whoami(a.real)
	for _, us := range a.ours {
		if ours := whoami(us); fmt.Sprint(ours) != fmt.Sprint(theirs) {
			a.t.Fatalf("%s with %q\n%s: %+v\n%s: %+v", token, headers, a.real.name, theirs, us.name, ours)
		}
	}
	return fmt.Sprint("impersonation ", theirs.Code)
}
