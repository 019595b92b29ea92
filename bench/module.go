package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const issuer = "https://issuer.example.com"

// withModule makes a setup of envoy/module.yaml. It has the flags that the server is measured with.
func (b *bench) withModule(s setup, identity []string) *setup {
	s.file, s.ours = "module.yaml", true
	s.module = &embedded{library: b.module, flags: append([]string{"--policy=" + b.path(medium, "policy")}, identity...)}
	return &s
}

// embedded is the module in one Envoy.
type embedded struct {
	library string
	flags   []string
}

func (m *embedded) edits(decisionLog string) []edit {
	flags, _ := json.Marshal(append([]string{"--admin-addr=127.0.0.1:0", "--decision-log=" + decisionLog}, m.flags...)) // Text always encodes.
	return []edit{
		{`flags:(\n +- --.*)+`, "flags: " + string(flags)},
		{regexp.QuoteMeta("{name: kube_extauthz,"), fmt.Sprintf("{module: {local: {filename: %q}},", m.library)},
	}
}

// withTokens gives each caller one RS256 token in place of its headers, and returns the flags that trust those.
func (b *bench) withTokens(lists ...*[]request) (flags []string, err error) {
	key, tokens := testkit.NewSigningKey("bench", "RS256"), map[string]string{}
	for _, list := range lists {
		signed := make([]request, len(*list))
		for i, r := range *list {
			caller := r.User + "\n" + strings.Join(r.Groups, "\n")
			if tokens[caller] == "" {
				tokens[caller] = key.Sign(testkit.NewClaims(issuer, testkit.Claims{"sub": r.User, "groups": r.Groups, "exp": time.Now().Add(24 * time.Hour).Unix()}))
			}
			r.token = tokens[caller]
			signed[i] = r
		}
		*list = signed
	}
	config := testkit.AuthenticationConfig(`- {issuer: {url: "` + issuer + `", audiences: [` + testkit.Audience + `]},
  claimMappings: {username: {claim: sub, prefix: ""}, groups: {claim: groups, prefix: ""}}}`)
	for name, text := range map[string]string{"keys.json": testkit.JWKS(key), "authentication.yaml": config} {
		if err := os.WriteFile(b.path(medium, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	return []string{
		"--authentication-config=" + b.path(medium, "authentication.yaml"), "--issuer-key-file=" + issuer + "=" + b.path(medium, "keys.json"), "--system-issuers=" + issuer,
	}, nil
}

func (b *bench) reportModule(e envoySetups) {
	b.compareAdded(&e, e.module, "The module's added", e.ours, "our gRPC path's")
	b.compareAdded(&e, e.moduleWithTokens, "With JWTs, the module's added", e.oursWithTokens, "our gRPC path's")
	if e.opa != nil {
		b.compareAdded(&e, e.module, "The module's added", e.opa, "OPA's")
	}
	for _, filter := range e.filters {
		b.compareAdded(&e, e.module, "The module's added", filter, filter.name)
	}
	at := func(load func(*setup) *phase) float64 {
		few, many := e.filters[0], e.filters[len(e.filters)-1]
		cost := func(s *setup) float64 { return median(e.addedCPU(s, load)) }
		perPolicy := (cost(many) - cost(few)) / float64(len(many.requests)-len(few.requests))
		return float64(len(few.requests)) + (cost(e.module)-cost(few))/perPolicy
	}
	b.row("Policies at which Envoy's RBAC filter costs as much as the module, at 1,000 a second and at saturation", "%.0f and %.0f", at(steady), at(saturated))
	b.row("Peak memory that the module adds to Envoy, at 10,000 bindings", "%.0f MiB", median(differences(e.module.peakMiB, e.none.peakMiB)))
}
