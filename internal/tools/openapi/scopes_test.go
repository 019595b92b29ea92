package openapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

func TestRoutesTakeTheirScopesFromTheDocument(t *testing.T) {
	const schemes = `{oauth: {type: oauth2}, oidc: {type: openIdConnect}, key: {type: apiKey}}`
	for _, start := range []string{head + "components: {securitySchemes: " + schemes + "}\n", "swagger: '2.0'\nsecurityDefinitions: " + schemes + "\n"} {
		for operation, want := range map[string]string{
			"{}":             "[read]",
			"{security: []}": "[]",
			"{security: [{oauth: [b, a], oidc: [a], key: [x]}]}": "[a b]",
			"{security: [{key: [clerk]}]}":                       "[]",
			"{security: [{oauth: [a]}, {oidc: [a, b]}]}":         "[a]",
			"{security: [{key: []}, {oauth: [a]}]}":              `[a]api.yaml:`,
			"{security: [{oath: [a]}]}":                          `"oath" is not defined`,
			"{security: [{oauth: [a b]}]}":                       "one word",
		} {
			var problems problem.List
			text := []byte(start + "security: [{oauth: [read]}]\npaths: {/a: {get: " + operation + "}}")
			files := Generate("api.yaml", text, Options{Scopes: true}, &problems)
			got := problems.Error()
			if len(problems.Errors()) == 0 {
				got = fmt.Sprint(load(t, files).Routes[0].Scopes) + got
			}
			if !strings.Contains(got, want) || strings.HasSuffix(want, "]") && got != want {
				t.Errorf("%s: got %s, want %s", operation, got, want)
			}
			if plain := Generate("api.yaml", text, Options{}, new(problem.List)); plain.Routes == "" || strings.Contains(plain.Routes, "scopes") {
				t.Errorf("%s: without the option it gives %q", operation, plain.Routes)
			}
		}
	}
}
