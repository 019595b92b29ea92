package console_test

import (
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func serveSmallRefunds(t *testing.T) *server {
	return serve(t, "--policy="+testkit.File(t, "grant.yaml", `{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: small-refunds}, spec: {
  subjects: [{kind: User, name: ann}], namespaces: [shop], rules: [{apiGroups: [""], resources: [refunds], verbs: [create]}],
  condition: 'properties.amount <= 100 && !has(properties.force)'}}`))
}

func TestAQuestionTakesProperties(t *testing.T) {
	t.Parallel()
	s := serveSmallRefunds(t)
	for properties, want := range map[string]string{
		"amount=100,force=":       `"status":200`,
		"amount = 19.99,force =":  `"status":200`,
		"amount=100.01,force=":    `"status":403`,
		"amount=1,force=true":     `"status":403`,
		`amount="1",force=`:       `"status":403`,
		"amount={}":               "the property amount is not a string",
		"amount":                  "as NAME=JSON",
		"amount=1,amount=2,force": "each name once",
	} {
		question := `{"user": "ann", "verb": "create", "resource": "refunds", "namespace": "shop", "properties": ` + quote(strings.Split(properties, ",")) + "}"
		if got := s.send("POST", "/api/can-i", question); !strings.Contains(got.body, want) {
			t.Errorf("%s: got %d %s, want %s", properties, got.status, got.body, want)
		}
	}
}
