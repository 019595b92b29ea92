package suggest

import (
	"bytes"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/replay"
)

// FuzzSuggest checks that whatever a log holds stays text in the suggestion, and becomes no wildcard.
func FuzzSuggest(f *testing.F) {
	f.Add(`{"status":403,"user":"a: b\n- c","resourceAttributes":{"namespace":"no","verb":"get","resource":"1e3","subresource":"*","name":"~"}}` + "\n" +
		`{"status":200,"allowed":true,"user":"system:serviceaccount:a:b","alternatives":2,"checks":[{"nonResourceAttributes":{"verb":"get","path":"/a*"}},{}]}` + "\n{")
	f.Add("{\"status\":403,\"user\":\"a\xff\",\"resourceAttributes\":{\"verb\":\"get\",\"resource\":\"pods\"}}")
	f.Add("{\"status\":403,\"user\":\"a\",\"resourceAttributes\":{\"verb\":\"get\",\"resource\":\"pods\",\"name\":\"\xff\"}}")
	empty := tables.Of(f, "")
	f.Fuzz(func(t *testing.T, log string) {
		var suggestion Suggestion
		_, _ = suggestion.AddLog(t.Context(), decisionlog.NewReader(strings.NewReader(log)), empty, false)
		var manifests bytes.Buffer
		if err := suggestion.Write(&manifests); err != nil {
			t.Fatal(err)
		}
		suggested := tables.Of(t, manifests.String())
		for _, rule := range suggested.WrittenRules() {
			if rule.Source.File == "" {
				continue
			}
			for key, values := range access.RuleFields(rule.PolicyRule) {
				for _, value := range values {
					if key != "resourceNames" && (value == "*" || strings.HasPrefix(value, "*/") && key == "resources" || key == "nonResourceURLs" && strings.HasSuffix(value, "*")) {
						t.Fatalf("a wildcard in:\n%s", &manifests)
					}
				}
			}
		}
		_, _ = replay.Log(t.Context(), suggested, decisionlog.NewReader(strings.NewReader(log)))
	})
}
