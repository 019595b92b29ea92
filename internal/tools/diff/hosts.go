package diff

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// diffHosts names the hosts that the routes without hosts have lost to another map or to a team, or got back.
// No route need change for that: it is enough to move one to another file.
func diffHosts(before, after *access.Table) (notes []string) {
	old, hadHostless := takenHosts(before)
	next, hasHostless := takenHosts(after)
	if !hadHostless || !hasHostless {
		return nil
	}
	for _, host := range next {
		if !hosts.Within(host, old) {
			notes = append(notes, "the routes without hosts no longer serve all that they did on "+host+", which is now another map's or a team's")
		}
	}
	for _, host := range old {
		if !hosts.Within(host, next) {
			notes = append(notes, "the routes without hosts now also serve requests on "+host+", which was another map's or a team's")
		}
	}
	return notes
}

// hostVariable is replaced, since to rename one is no change.
var hostVariable = regexp.MustCompile(`\{[^}]*\}`)

// takenHosts are those that the routes without hosts do not serve.
func takenHosts(t *access.Table) (_ []string, hasHostless bool) {
	taken := sets.New[string]()
	for _, status := range t.Teams.All() {
		if status.Team != nil {
			taken.Insert(status.Team.Hosts...)
		}
	}
	for _, part := range routes.Parts(t.Routes) {
		if slices.ContainsFunc(part, func(r *routes.Route) bool { return len(r.Match.Hosts) == 0 }) {
			hasHostless = true
			continue
		}
		for _, route := range part {
			for i := 0; i < len(route.Match.Hosts) && route.Source.Team == ""; i++ {
				taken.Insert(hostVariable.ReplaceAllString(route.Match.Hosts[i], "{any}"))
			}
		}
	}
	return sets.List(taken), hasHostless
}
