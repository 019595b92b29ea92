package claims_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/identity/claims"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// The e2e tests put cases like these to a real kube-apiserver too.
func TestUser(t *testing.T) {
	var c claims.Compiler
	value := func(source string) *claims.Expression { return testkit.Must(c.Value(source)) }
	byClaims := &claims.Mapping{
		Username: claims.ClaimOrExpression{Claim: "email", Prefix: "u:"}, Groups: claims.ClaimOrExpression{Claim: "groups", Prefix: "g:"},
		Required: []claims.Required{{Claim: "hd", Value: "x"}},
	}
	byCEL := &claims.Mapping{
		Username: claims.ClaimOrExpression{Expression: value("claims.sub")}, UID: claims.ClaimOrExpression{Expression: value("claims.?id.orValue('')")},
		Groups:     claims.ClaimOrExpression{Expression: value("claims.?realm.my__dash__roles.orValue(null)")},
		Extra:      []claims.Extra{{Key: "example.com/team", Values: value("claims.?team.orValue('')")}},
		ClaimRules: []claims.Rule{{Condition: testkit.Must(c.ClaimRule("!has(claims.banned)"))}},
		UserRules:  []claims.Rule{{Condition: testkit.Must(c.UserRule("!('root' in user.groups)")), Message: "no roots"}},
	}
	for _, test := range []struct {
		mapping      *claims.Mapping
		claims, want string
	}{
		{byClaims, `"hd":"x","email":"a"`, `{u:a  [] map[]}`},
		{byClaims, `"hd":"x","email":"a","email_verified":true,"groups":"b","jti":"7"`, `{u:a  [g:b] map[authentication.kubernetes.io/credential-id:[JTI=7]]}`},
		{byClaims, `"hd":"x","email":"a","groups":["b","c"],"_claim_names":{"groups":"s"}`, `{u:a  [g:b g:c] map[]}`},
		{byClaims, `"hd":"x","email":"a","_claim_names":{"other":"s"}`, `{u:a  [] map[]}`},
		{byClaims, `"hd":"x","email":"a","_claim_names":{"groups":"s"}`, `distributed claim`},
		{byClaims, `"hd":"x","email":"a","email_verified":false`, `"email_verified" is not true`},
		{byClaims, `"hd":"x","email":"a","email_verified":"true"`, `"email_verified" is not true`},
		{byClaims, `"hd":"x","email":"a","email_verified":null`, `"email_verified" is not true`},
		{byClaims, `"hd":"x","email":"a","groups":["SECRET",1]`, `neither a string nor a list`},
		{byClaims, `"hd":"x","email":""`, `the user name is empty`},
		{byClaims, `"hd":"x","Email":"SECRET"`, `"email" is missing`},
		{byClaims, `"hd":"SECRET","email":"a"`, `"hd" is not "x"`},
		{byClaims, `"email":"a"`, `"hd" is missing`},
		{byCEL, `"sub":"a"`, `{a  [] map[]}`},
		{byCEL, `"sub":"a","id":"1","team":"t","realm":{"my-roles":["b","","c"]}`, `{a 1 [b c] map[example.com/team:[t]]}`},
		{byCEL, `"sub":"a","realm":{"my-roles":"root"}`, `is not met: no roots`},
		{byCEL, `"sub":"a","realm":{"my-roles":[1]}`, `neither a string nor a list`},
		{byCEL, `"sub":"a","banned":"SECRET"`, `"!has(claims.banned)" is not met`},
		{byCEL, `"sub":["SECRET"]`, `did not give a string`},
		{byCEL, `"id":"SECRET"`, `no such key: sub`},
	} {
		var set claims.Set
		testkit.Check(t, json.Unmarshal([]byte("{"+test.claims+"}"), &set))
		user, err := test.mapping.User(t.Context(), set)
		got := fmt.Sprintf("{%s %s %s %s}", user.Name, user.UID, user.Groups, user.Extra)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) || strings.Contains(got, "SECRET") || err != nil && user.Name != "" {
			t.Errorf("%s: got %s, want %s", test.claims, got, test.want)
		}
	}
}
