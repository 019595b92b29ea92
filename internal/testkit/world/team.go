package world

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// TeamsDir is where Write puts the team's folder, within its directory.
const TeamsDir = "teams"

// WithTeam hands some namespaces to a team, with all objects that stay within them, and adds deny rules for it to have.
func (d Dice) WithTeam(p Policy) Policy {
	p.Manifests, p.TeamOwns = slices.Clone(p.Manifests), d.One("n1 n*")
	for i := range 2 {
		p.Manifests = append(p.Manifests, d.TeamsDenyRule(fmt.Sprint("t", i), p.TeamOwns))
	}
	return p
}

// TeamsDenyRule makes one that stays within what the team owns.
func (d Dice) TeamsDenyRule(name, owned string) string {
	for {
		rule := fmt.Sprintf("apiVersion: kube-extauthz.github.io/v1\nkind: DenyRule\nmetadata: {name: %s}\nspec: {subjects: [%s], namespaces: [%s], rules: [%s]}",
			name, d.subject(), d.One("n1 "+owned), d.rule(false))
		if read := new(manifest.Loader).Parse("", []byte(rule)); len(read.Problems)+len(read.DenyRules[0].Slips) == 0 {
			return rule
		}
	}
}

func (p Policy) isTeams(text string) bool {
	var namespaces []string
	read := new(manifest.Loader).Parse("", []byte(text))
	switch {
	case len(read.RBAC.Bindings) > 0:
		namespaces = []string{read.RBAC.Bindings[0].Namespace}
	case len(read.Grants) > 0:
		namespaces = read.Grants[0].Namespaces
	case len(read.DenyRules) > 0:
		namespaces = read.DenyRules[0].Namespaces
	}
	return len(namespaces) > 0 && !slices.ContainsFunc(namespaces, func(namespace string) bool { return !policyrule.Within(namespace, []string{p.TeamOwns}) })
}

// writeTeam returns the manifests that are left to the platform.
func (p Policy) writeTeam(dir string) ([]string, error) {
	platforms := []string{fmt.Sprintf("{apiVersion: kube-extauthz.github.io/v1, kind: Team, metadata: {name: t}, spec: {namespaces: [%q]}}", p.TeamOwns)}
	var own []string
	for _, text := range p.Manifests {
		if p.isTeams(text) {
			own = append(own, text)
		} else {
			platforms = append(platforms, text)
		}
	}
	folder := filepath.Join(dir, TeamsDir, "t")
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, err
	}
	return platforms, os.WriteFile(filepath.Join(folder, File), []byte(strings.Join(own, "\n---\n")), 0o644)
}
