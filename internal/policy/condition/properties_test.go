package condition_test

import (
	"fmt"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/condition"
)

func TestAConditionOnPropertiesFailsWhenInDoubt(t *testing.T) {
	a := &attributes.Attributes{User: attributes.User{Name: "ann", Groups: []string{"dev"}}, Properties: []attributes.Property{
		{Name: "amount", JSON: "19.99"}, {Name: "count", JSON: "3"}, {Name: "force", JSON: "false"}, {Name: "text", JSON: `"true"`},
		{Name: "nothing", JSON: "null"}, {Name: "to", JSON: `["a","b"]`}, {Name: "mixed", JSON: `["a",1]`}, {Name: "absent"},
	}}
	var compiler condition.Compiler
	for want, expressions := range map[string][]string{
		"true": {
			"properties.amount <= 100", "properties.amount == 19.99", "properties.count == 3", "3u == properties.count", "properties.count in [1, 3]",
			"properties.force == false", "properties.force != true", "!properties.force", "properties.nothing == null", "has(properties.nothing)",
			`properties.to == ["a", "b"]`, `"b" in properties.to`, `properties.to.all(x, x != "c")`, `"count" in properties`, `properties.text in {"true": 1}`,
			"properties.?absent.orValue(false) == false", `"dev" in request.groups && request.user == "ann" && properties.count * 2.0 > 5`,
		},
		"false": {"has(properties.absent)", `"absent" in properties`, "properties.count == 4", `"c" in properties.to`, `properties.to == ["a"]`, "properties.count in []"},
		"failure": {
			"properties.text == true", "true == properties.text", "properties.text != true", "properties.text in [true]", "properties.force == 0", "properties.text < 5",
			"properties.nothing == false", `properties.count == "3"`, `properties.count in ["3"]`, `properties.count in {"3": 1}`, `"1" in properties.mixed`,
			`properties.mixed == ["a", "1"]`, `properties.to == "a"`, `"t" in properties.text`, "properties.?text == optional.of(true)", `[properties.text].exists(x, x == true)`,
			"properties.absent == 1", "has(properties.other)", `"other" in properties`, "properties.?other.hasValue()", `properties["other"] == 1`,
		},
	} {
		for _, expression := range expressions {
			rule, err := compiler.CompileRule(expression)
			if err != nil {
				t.Errorf("%s: %v", expression, err)
				continue
			}
			matches, err := rule.Matches(t.Context(), a)
			if got := fmt.Sprint(matches); err == nil && got != want || err != nil && want != "failure" {
				t.Errorf("%s gives %s and %v, want %s", expression, got, err, want)
			}
			if _, err := rule.Matches(t.Context(), &attributes.Attributes{User: a.User}); err == nil {
				t.Errorf("%s does not fail on a check without properties", expression)
			}
		}
	}
}
