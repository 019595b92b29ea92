package authzconfig_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/apis/apiserver/load"
	"k8s.io/apiserver/pkg/apis/apiserver/validation"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

var types = []string{"Node", "RBAC", "ABAC", "Webhook", "AlwaysAllow", "AlwaysDeny"}

const whole = `apiVersion: apiserver.config.k8s.io/v1
kind: AuthorizationConfiguration
authorizers:
- type: Webhook
  name: guard
  webhook:
    timeout: 3s
    authorizedTTL: 1m
    unauthorizedTTL: 10s
    cacheAuthorizedRequests: true
    cacheUnauthorizedRequests: true
    subjectAccessReviewVersion: v1
    matchConditionSubjectAccessReviewVersion: v1
    failurePolicy: Deny
    connectionInfo:
      type: KubeConfigFile
      kubeConfigFile: /KUBECONFIG
    matchConditions:
    - expression: has(request.resourceAttributes)
    - expression: request.user != ''
- type: RBAC
  name: rbac
- type: Webhook
  name: cluster
  webhook:
    timeout: 30s
    subjectAccessReviewVersion: v1beta1
    failurePolicy: NoOpinion
    connectionInfo:
      type: InClusterConfig
- type: Node
  name: node
`

// variants changes each line in turn: drops it, repeats it, misspells its key,
// and gives it every value that means something anywhere.
func variants(text string) []string {
	values := []string{
		"", `""`, `" "`, "[]", "{}", "7", "false", "no", `"false"`, "0s", "-1s", "31s", "soon", "v1", "v1beta1", "v2",
		"Deny", "NoOpinion", "Allow", "Node", "RBAC", "ABAC", "Webhook", "AlwaysAllow", "AlwaysDeny", "rbac", "Not_DNS",
		"KubeConfigFile", "InClusterConfig", "relative/path", "request.user", "request.usr == ''", "has(request.resourceAttributes)",
		"apiserver.config.k8s.io/v1beta1", "apiserver.config.k8s.io/v1alpha1", "apiserver.k8s.io/v1beta1", "AuthenticationConfiguration",
	}
	all := []string{text, ""}
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		with := func(replacement ...string) {
			all = append(all, strings.Join(slices.Concat(lines[:i], replacement, lines[i+1:]), "\n"))
		}
		key, _, _ := strings.Cut(line, ":")
		with()
		with(line, line)
		with(strings.Replace(line, ":", "s:", 1))
		for _, value := range values {
			with(key + ": " + value)
		}
	}
	for _, count := range []int{62, 63} {
		more := "    matchConditions:\n"
		for i := range count {
			more += fmt.Sprintf("    - expression: request.uid != '%d'\n", i)
		}
		all = append(all, strings.Replace(text, "    matchConditions:\n", more, 1))
	}
	return append(all, text+"  webhook: {}\n", text+"  webhook:\n")
}

func upstream(text string, compiler authorizationcel.Compiler) ([]authzconfig.Authorizer, error) {
	config, err := load.LoadFromData([]byte(text))
	if err != nil {
		return nil, err
	}
	if errs := validation.ValidateAuthorizationConfiguration(compiler, nil, config, sets.New(types...), sets.New("Webhook")); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	var list []authzconfig.Authorizer
	for _, a := range config.Authorizers {
		ours := authzconfig.Authorizer{Type: string(a.Type), Name: a.Name}
		if w := a.Webhook; w != nil {
			ours.Webhook = &authzconfig.Webhook{Settings: authzconfig.Settings{
				Version: w.SubjectAccessReviewVersion, Timeout: w.Timeout.Duration, DenyOnFailure: w.FailurePolicy == "Deny",
			}}
			if w.ConnectionInfo.KubeConfigFile != nil {
				ours.Webhook.Kubeconfig = *w.ConnectionInfo.KubeConfigFile
			}
			if w.CacheAuthorizedRequests {
				ours.Webhook.AuthorizedTTL = w.AuthorizedTTL.Duration
			}
			if w.CacheUnauthorizedRequests {
				ours.Webhook.UnauthorizedTTL = w.UnauthorizedTTL.Duration
			}
			for _, c := range w.MatchConditions {
				ours.Webhook.Expressions = append(ours.Webhook.Expressions, c.Expression)
			}
		}
		list = append(list, ours)
	}
	return list, nil
}

func TestAgreesWithUpstream(t *testing.T) {
	var ours condition.Compiler
	theirs := authorizationcel.NewDefaultCompiler()
	ignore := cmp.Options{cmpopts.IgnoreTypes(problem.Position{}), cmpopts.IgnoreFields(authzconfig.Webhook{}, "Match")}
	accepted, refused := 0, 0
	for _, text := range variants(strings.Replace(whole, "/KUBECONFIG", testkit.File(t, "kubeconfig", ""), 1)) {
		var problems problem.List
		got := authzconfig.Parse("f", []byte(text), types, &ours, &problems)
		want, err := upstream(text, theirs)
		if (err != nil) != (len(problems.Errors()) > 0) {
			t.Errorf("%s\nupstream: %v\nours: %v", text, err, problems)
		} else if err != nil {
			refused++
		} else if accepted++; !cmp.Equal(want, got, ignore) {
			t.Errorf("%s\n%s", text, cmp.Diff(want, got, ignore))
		}
	}
	t.Logf("%d accepted, %d refused", accepted, refused)
	if accepted < 50 || refused < 50 {
		t.Error("too few variants of one sort")
	}
}

func TestProblemsSayWhere(t *testing.T) {
	text := strings.NewReplacer(
		"timeout: 3s", "timeout: 3", "authorizedTTL: 1m", "authorizedTTL: 0s", "failurePolicy: Deny", "failurPolicy: Deny",
		"/KUBECONFIG", "kubeconfig", "request.user", "request.usr", "type: RBAC", "type: rbac", "name: node", "name: cluster",
	).Replace(whole)
	var problems problem.List
	got := authzconfig.Parse("f", []byte(text), types, new(condition.Compiler), &problems)
	const want = `f:7:5: authorizer guard: failurePolicy is required
f:7:14: authorizer guard: timeout: expected a duration with its unit, such as 30s
f:8:20: warning: authorizer guard: authorizedTTL: zero means the default of 5m0s; to cache nothing, write cacheAuthorizedRequests: false
f:14:5: authorizer guard: unknown field "failurPolicy" (did you mean "failurePolicy"?)
f:17:23: authorizer guard: kubeConfigFile: expected an absolute path
f:20:19: authorizer guard: expression: compilation failed: at 1:8: undefined field 'usr'
f:21:9: authorizer rbac: type: unknown value "rbac" (did you mean "RBAC"?)
f:32:9: authorizer cluster: the name is used twice`
	if diff := cmp.Diff(want, problems.Sorted().Error()); diff != "" {
		t.Error(diff)
	}
	if len(got) != 1 || got[0].Position.Line != 23 {
		t.Errorf("want just the sound authorizer, got %+v", got)
	}
}

// No authorizer, and no condition, may go missing without an error.
func FuzzParse(f *testing.F) {
	f.Add(whole)
	f.Add(whole + "---\n" + whole)
	f.Add(whole + "- null\n")
	var compiler condition.Compiler
	f.Fuzz(func(t *testing.T, text string) {
		var problems problem.List
		list := authzconfig.Parse("f", []byte(text), types, &compiler, &problems)
		if len(list) == 0 && len(problems.Errors()) == 0 {
			t.Error("no authorizer and no error")
		}
		for _, a := range list {
			w := a.Webhook
			if !slices.Contains(types, a.Type) || (a.Type == "Webhook") != (w != nil) || w != nil && (w.Match != nil) != (len(w.Expressions) > 0) {
				t.Errorf("%+v is incomplete", a)
			}
		}
	})
}
