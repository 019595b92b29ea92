package deny_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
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
	endsInProd := expression{func(a *attributes.Attributes) bool { return strings.HasSuffix(a.Name, "-prod") }, `name.endsWith("-prod")`}
	numbered := expression{func(a *attributes.Attributes) bool { return regexp.MustCompile(`^prod-\d$`).MatchString(a.Namespace) }, `namespace.matches("^prod-\d$")`}
	isSecret := expression{func(a *attributes.Attributes) bool { return a.Resource == "secrets" }, `resource == "secrets"`}
	bobsDB := expression{func(a *attributes.Attributes) bool { return a.User.Name == "bob" && a.Name == "db" }, `user == "bob" && name == "db"`}
	notOwn := expression{func(a *attributes.Attributes) bool { return a.Name != "Own-Dev" }, `name != "Own-Dev" || "-dev" == ""`}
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
		{"get", notOwn, "get secrets dev/Own-Dev", engines.NoOpinion},
		{"get", endsInProd, "get secrets dev/db-PROD", engines.Deny},
		{"get", numbered, "get secrets Prod-1/db", engines.Deny},
		{"get", isSecret, "get Secrets dev/db", engines.Deny},
		{"get", isDB, "get secrets dev/db:reveal", engines.Deny},
		{"'*'", isDB, "deletecollection secrets dev/", engines.Deny},
		{"'*'", isDB, "create secrets dev/", engines.NoOpinion},
		{"'*'", inProd, "list secrets", engines.Deny},
		{"'*'", inProd, "list secrets dev/", engines.NoOpinion},
		{"'*'", numbered, "list secrets", engines.Deny},
		{"'*'", bobsDB, "list secrets dev/", engines.NoOpinion},
	} {
		z := deny.New([]*deny.Rule{when(c.condition, rule(t, "resources: [secrets], verbs: ["+c.verbs+"]"))})
		if got, err := z.Authorize(t.Context(), question(c.question)); got.Verdict != c.want || err != nil {
			t.Errorf("%s if %s: %s: got %v, %v", c.verbs, c.condition, c.question, got.Verdict, err)
		}
	}
}

func TestAnotherSpellingOfAURLIsDenied(t *testing.T) {
	isAdmin := expression{func(a *attributes.Attributes) bool { return a.Path == "/admin" }, `path == "/admin"`}
	z := deny.New([]*deny.Rule{rule(t, "resources: [secrets], verbs: [get]"), when(isAdmin, rule(t, "nonResourceURLs: ['*']"))})
	for path, want := range map[string]engines.Verdict{
		"/api/v1/WATCH/secrets": engines.Deny, "/api/v1/Watch/namespaces/x/secrets/a": engines.Deny, "/api/v1/WATCH/pods": engines.NoOpinion,
		"/admin/": engines.Deny, "/Admin:reset": engines.Deny, "/admin/a": engines.NoOpinion,
	} {
		a, err := attributes.Parse("GET", path)
		a.User.Groups = []string{"dev"}
		if got, _ := z.Authorize(t.Context(), &a); got.Verdict != want || err != nil {
			t.Errorf("%s: got %v, %v", path, got.Verdict, err)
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
