package decide

import (
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
)

// grantBearsOn tells whether a Grant would have a say in one of the checks. It asks no engine, since a webhook would hear of it.
func (d *Decider) grantBearsOn(checks []attributes.Attributes) bool {
	chain, _ := d.Authorizer.(engines.Union)
	for _, engine := range chain {
		if granter, ok := engine.(inspect.Inspectable); ok && inspect.Name(engine) == inspect.GrantEngine {
			var facts inspect.Facts
			granter.Inspect(&facts)
			return slices.ContainsFunc(checks, facts.Matches)
		}
	}
	return false
}
