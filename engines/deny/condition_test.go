package deny_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
)

type expression struct {
	conditionFunc
	text string
}

func (e expression) String() string { return e.text }

func TestAnotherVerbOrCaseDoesNotGetPastACondition(t *testing.T) {
	isGet := expression{func(a *attributes.Attributes) bool { return a.Verb == "get" }, `verb == "get"`}
	isDB := expression{func(a *attributes.Attributes) bool { return a.Name == "db" }, `name == "db"`}
	inProd := expression{func(a *attributes.Attributes) bool { return a.Namespace == "prod" }, `namespace == "prod"`}
	notPublic := expression{func(a *attributes.Attributes) bool { return a.Name != "public" }, `name != "public"`}
	for _, c := range []struct {
		verbs     string
		condition expression
		question  string
		want      engines.Verdict
	}{
		{"get", isGet, "list secrets dev/", engines.Deny},
		{"get", isDB, "watch secrets dev/", engines.Deny},
		{"get", isDB, "watch secrets dev/web", engines.NoOpinion},
		{"get", inProd, "list secrets", engines.Deny},
		{"get", inProd, "list secrets dev/", engines.NoOpinion},
		{"get, list", isDB, "list secrets dev/", engines.NoOpinion},
		{"get", inProd, "get secrets Prod/web", engines.Deny},
		{"get", isDB, "get secrets dev/DB", engines.Deny},
		{"get", isDB, "get secrets dev/DB2", engines.NoOpinion},
		{"get", notPublic, "get secrets dev/public", engines.NoOpinion},
		{"get", notPublic, "get secrets dev/Public", engines.Deny},
	} {
		z := deny.New([]*deny.Rule{when(c.condition, rule(t, "resources: [secrets], verbs: ["+c.verbs+"]"))})
		if got, err := z.Authorize(t.Context(), question(c.question)); got.Verdict != c.want || err != nil {
			t.Errorf("%s if %s: %s: got %v, %v", c.verbs, c.condition, c.question, got.Verdict, err)
		}
	}
}

func TestSubjectsKeepTheirCase(t *testing.T) {
	r := rule(t, anyResource)
	r.ExceptSubjects = append(r.ExceptSubjects, r.Subjects[0])
	r.ExceptSubjects[0].Name = "oncall"
	for want, groups := range map[engines.Verdict][]string{engines.Deny: {"dev", "Oncall"}, engines.NoOpinion: {"Dev"}} {
		a := question("get pods")
		a.User.Groups = groups
		if got, err := deny.New([]*deny.Rule{r}).Authorize(t.Context(), a); got.Verdict != want || err != nil {
			t.Errorf("%v: got %v, %v", groups, got.Verdict, err)
		}
	}
}

func TestRulesThatWereNotEvaluatedDenyWithAnError(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	evaluated := 0
	leaving := when(conditionFunc(func(*attributes.Attributes) bool {
		evaluated++
		leave()
		return false
	}), rule(t, anyResource))
	got, err := deny.New([]*deny.Rule{leaving, leaving}).Authorize(ctx, question("get pods"))
	if got.Verdict != engines.Deny || !errors.Is(err, context.Canceled) || evaluated != 1 {
		t.Errorf("got %v, %v, after %d conditions", got.Verdict, err, evaluated)
	}
}
