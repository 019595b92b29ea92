//go:build e2e

package e2e_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

// whoAmI is "kubectl auth whoami". It gives nil for a 401.
func whoAmI(t *testing.T, c *kube.Client) *authenticationv1.UserInfo {
	t.Helper()
	question := &authenticationv1.SelfSubjectReview{TypeMeta: typed("authentication.k8s.io/v1", "SelfSubjectReview")}
	review, err := kube.Create(c, "/apis/authentication.k8s.io/v1/selfsubjectreviews", question)
	if err != nil && strings.HasPrefix(err.Error(), "status 401") {
		return nil
	}
	testkit.Check(t, err)
	return &review.Status.UserInfo
}

func TestE2EServiceAccountTokens(t *testing.T) {
	cluster := kube.Start(t)
	cluster.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: default}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: authz, namespace: default}}
---
{apiVersion: v1, kind: Node, metadata: {name: n1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: default}, spec: {serviceAccountName: app, nodeName: n1, containers: [{name: c, image: c}]}}
` + testkit.Bind("system:serviceaccount:default:authz", "system:auth-delegator", ""))
	ourToken := cluster.Token("default", "authz")
	reviews := kube.Kubeconfig(cluster.URL+"/apis/authentication.k8s.io/v1/tokenreviews", cluster.CA, ourToken)
	_, jwks, err := cluster.Send(http.MethodGet, "/openid/v1/jwks", nil)
	testkit.Check(t, err)
	issuer := "--service-account-issuer=" + cluster.URL
	ways := map[string][]string{
		"keys from the cluster": {issuer, "--service-account-kubeconfig=" + cluster.As(ourToken).Kubeconfig},
		"keys from a file":      {issuer, "--service-account-key-file=" + testkit.File(t, "jwks", string(jwks))},
		"TokenReview": {
			"--authentication-token-webhook-config-file=" + testkit.File(t, "kubeconfig", reviews), "--authentication-token-webhook-version=v1",
		},
	}
	plain, forShop := cluster.Token("default", "app"), cluster.Token("default", "app", "--audience=shop")
	bound := cluster.Token("default", "app", "--bound-object-kind=Pod", "--bound-object-name=web")
	policy := testkit.File(t, "policy.yaml", strings.Replace(testkit.Bind("system:serviceaccounts:default", "view", "default"), "kind: User", "kind: Group", 1))

	for name, flags := range ways {
		t.Run(name, func(t *testing.T) {
			us := startReviewer(t, append(slices.Clip(flags), "--api-audiences="+cluster.URL)...)
			for _, token := range []string{plain, bound} {
				want := whoAmI(t, cluster.As(token))
				if diff := cmp.Diff(want, whoAmI(t, us.as(token))); diff != "" || want == nil {
					t.Errorf("the cluster says %v:\n%s", want, diff)
				}
			}
			for _, token := range []string{forShop, plain[:len(plain)-4] + "AAAA"} {
				if got := whoAmI(t, us.as(token)); got != nil {
					t.Errorf("a token that is not for us, or not whole, is %v", got)
				}
			}

			shop := testkit.Start(t, append(flags, "--api-audiences=shop", "--policy", policy)...)
			expect := func(target, token string, want int) {
				t.Helper()
				if answer := shop.Send(testkit.Request(http.MethodGet, target, testkit.Bearer(token))); answer.Status != want {
					t.Errorf("got %+v, want %d", shop.Logged(answer), want)
				}
			}
			expect("/api/v1/namespaces/default/pods", forShop, http.StatusOK)
			expect("/api/v1/namespaces/other/pods", forShop, http.StatusForbidden)
			expect("/api/v1/namespaces/default/pods", plain, http.StatusUnauthorized)
		})
	}
}

func TestE2EJWTsAgreeWithAPIServer(t *testing.T) {
	const sub = `username: {claim: sub, prefix: ""}`
	mappings := []string{
		testkit.PlainMapping,
		`claimMappings: {username: {claim: email, prefix: "u:"}, groups: {claim: groups, prefix: "g:"}, uid: {claim: sub}}`,
		`claimMappings: {` + sub + `}, claimValidationRules: [{claim: hd, requiredValue: x}, {expression: "claims.exp > 5 && !has(claims.banned)"}]`,
		`claimMappings: {username: {expression: "'u:' + claims.sub"}, groups: {expression: "claims.?groups.orValue(null)"}, uid: {expression: claims.hd}}`,
		`claimMappings: {` + sub + `, groups: {expression: "claims.email.split('@').map(part, part)"}}`,
		`claimMappings: {` + sub + `, groups: {expression: "dyn(claims.groups).map(g, 'g:' + g) + ['all']"}}`,
		`claimMappings: {` + sub + `, groups: {expression: "claims.realm.my__dash__roles"}}`,
		`claimMappings: {` + sub + `, groups: {expression: "claims['a.b'][0]['c-d']"}}`,
		`claimMappings: {` + sub + `, groups: {claim: groups, prefix: ""}, extra: [{key: example.com/hd, valueExpression: "claims.?hd.orValue('')"}]}, ` +
			`userValidationRules: [{expression: "!('ops' in user.groups)"}, {expression: "'example.com/hd' in user.extra && user.username != 'bob'"}]`,
	}
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }
	null := (*string)(nil)
	changes := []testkit.Claims{
		{}, {"sub": "bob"}, {"sub": nil}, {"sub": 7}, {"jti": "id"}, {"jti": 7}, {"banned": null},
		{"groups": nil}, {"groups": null}, {"groups": "ops"}, {"groups": ""}, {"groups": []string{}}, {"groups": []string{"a", "", "a"}}, {"groups": []int{1}},
		{"email": nil}, {"email_verified": true}, {"email_verified": false}, {"email_verified": "true"}, {"email_verified": null},
		{"hd": nil}, {"hd": "y"}, {"hd": 1}, {"hd": []string{"x", "y"}}, {"realm": nil}, {"_claim_names": testkit.Claims{"groups": "absent"}, "groups": nil},
		{"aud": nil}, {"aud": "other"}, {"aud": []string{"other", testkit.Audience}}, {"iss": "https://other.example"},
		{"exp": nil}, {"exp": in(-5 * time.Second)}, {"exp": fmt.Sprint(in(time.Hour))}, {"exp": float64(in(time.Hour)) + 0.5},
		{"nbf": in(30 * time.Second)}, {"nbf": in(time.Hour)}, {"nbf": null}, {"iat": in(time.Hour)}, {"iat": "soon"}, {"nonce": 1},
	}

	issuer := testkit.StartIssuer(t)
	name := func(i int) string { return fmt.Sprintf("%s/%d", issuer.URL, i) }
	// Here we differ: kube-apiserver does not take the kind of list that split gives.
	const bareSplit = `claimMappings: {` + sub + `, groups: {expression: "claims.sub.split('i')"}}`
	var entries []string
	for i, mapping := range append(mappings, bareSplit) {
		entries = append(entries, strings.Replace(issuer.Entry(mapping), issuer.URL, name(i), 1))
	}
	flag := "--authentication-config=" + testkit.File(t, "config.yaml", testkit.AuthenticationConfig(entries...))
	cluster, us := kube.Start(t, flag), startReviewer(t, flag)

	accepted, refused := 0, 0
	for i, mapping := range mappings {
		token := func(changed testkit.Claims) string {
			claims := testkit.Claims{
				"email": "alice@example.com", "groups": []string{"dev"}, "hd": "x",
				"realm": testkit.Claims{"my-roles": []string{"r"}}, "a.b": []testkit.Claims{{"c-d": "e"}},
			}
			maps.Copy(claims, changed)
			return issuer.Key.Sign(testkit.NewClaims(name(i), claims))
		}
		for _, changed := range changes {
			want := whoAmI(t, cluster.As(token(changed)))
			if diff := cmp.Diff(want, whoAmI(t, us.as(token(changed)))); diff != "" {
				t.Errorf("%s\n%v\n%s", mapping, changed, diff)
			}
			if want == nil {
				refused++
			} else {
				accepted++
			}
		}
	}
	split := issuer.Key.Sign(testkit.NewClaims(name(len(mappings)), nil))
	if theirs, ours := whoAmI(t, cluster.As(split)), whoAmI(t, us.as(split)); theirs != nil || ours == nil {
		t.Errorf("with a bare split, the cluster says %v and we say %v", theirs, ours)
	}
	t.Logf("%d accepted, %d refused", accepted, refused)
	if accepted < 100 || refused < 100 {
		t.Error("too few tokens of one sort")
	}
}
