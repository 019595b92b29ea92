// Package holdings lists all that one user may do.
package holdings

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Holdings are all that one user may do, anywhere.
type Holdings struct {
	User   string   `json:"user"`
	Groups []string `json:"groups"`
	// Scopes start with the cluster-wide one, and then go by name.
	Scopes []Scope `json:"scopes"`
	// Inactive are Grants that have expired, have not started, or are for other addresses than the one asked about.
	Inactive []Scope `json:"inactive,omitempty"`
	// Withheld is what the deny rules take away whole. It comes without its rules.
	Withheld []Scope `json:"withheld,omitempty"`
	// Denied are the deny rules that apply to the user. What they surely take is already left out of Scopes.
	Denied []access.Denial `json:"denied,omitempty"`
	// Caveats give the reasons why the list may not be exact.
	Caveats []string `json:"caveats,omitempty"`
}

// Scope is a user's access in one namespace, or in those that a pattern
// matches. "*" is cluster-wide, and the empty namespace is the cluster scope alone.
type Scope struct {
	Namespace string    `json:"namespace"`
	Holdings  []Holding `json:"holdings"`
}

// Holding is what one binding, Grant or ABAC line gives. Its Subject is the one that takes the user in.
type Holding struct {
	access.Holder
	// Names narrow the rules to some objects. A Grant's may be patterns.
	Names []string `json:"names,omitempty"`
	// Impersonation is how far that holds, if a team grants any here.
	Impersonation string `json:"impersonation,omitempty"`
	// WithSubresources tells that each resource comes with its subresources, as in ABAC.
	WithSubresources bool                              `json:"withSubresources,omitempty"`
	Resource         []authorizationv1.ResourceRule    `json:"resourceRules,omitempty"`
	NonResource      []authorizationv1.NonResourceRule `json:"nonResourceRules,omitempty"`
}

// Only is what narrows the holding beyond its rules, as in "for the names docs/*, until 2027-01-04T13:00:00Z".
func (h *Holding) Only() string {
	if len(h.Names) == 0 {
		return h.Condition
	}
	return strings.TrimSuffix("for the names "+strings.Join(h.Names, " or ")+", "+h.Condition, ", ")
}

// Of lists a user's access by namespace, and by what grants it.
func Of(t *access.Table, user attributes.User) Holdings {
	a := attributes.Attributes{User: user}
	t.Occasion.Stamp(&a)
	all := Holdings{User: user.Name, Groups: user.Groups, Caveats: t.Caveats("more, or deny some of this")}
	for _, d := range denialsOf(t, &a) {
		all.Denied = append(all.Denied, d.Denial(&a))
	}

	active, inactive, withheld, certain := scopes{}, scopes{}, scopes{}, certainDenials(t, &a)
	for _, h := range t.HeldBy(&user) {
		granted := rulesOf(h.Row)
		for _, namespace := range h.Namespaces {
			left := deny.Without(certain, strings.TrimPrefix(namespace, access.Everywhere), granted)
			holding := Holding{h.Holder(h.Subject(), access.TermsOf(h.Row, &a)), h.Names, h.ImpersonationLimit(), h.Rules.WithSubresources, left.Resource, left.NonResource}
			switch {
			case len(granted.Resource)+len(granted.NonResource) == 0:
			case h.Lapsed(&a) != nil:
				inactive.add(namespace, holding)
			case len(left.Resource)+len(left.NonResource) == 0:
				withheld.add(namespace, holding)
			default:
				active.add(namespace, holding)
			}
		}
	}
	all.Scopes, all.Inactive, all.Withheld = active.sorted(), inactive.sorted(), withheld.sorted()
	return all
}

// denialsOf returns the user's deny rules that may be in force.
func denialsOf(t *access.Table, a *attributes.Attributes) (rows []*access.DenyRow) {
	for _, table := range t.InForce() {
		earlier := rows
		for _, d := range table.DenyRows {
			isSame := func(other *access.DenyRow) bool {
				return other.Name == d.Name && reflect.DeepEqual(other.Denial(a), d.Denial(a))
			}
			if d.AppliesTo(&a.User) && d.InForce(a) != access.No && !slices.ContainsFunc(earlier, isSame) {
				rows = append(rows, d)
			}
		}
	}
	return rows
}

func certainDenials(t *access.Table, a *attributes.Attributes) (rules []*deny.Rule) {
	for _, d := range denialsOf(t, a) {
		if d.InForce(a) == access.Yes {
			rules = append(rules, d.Rule)
		}
	}
	return rules
}

func rulesOf(row *access.Row) (rules engines.Rules) {
	withPaths := row.InScope(new(attributes.Attributes))
	for r := range row.Rules.All() {
		if len(r.Resources) > 0 {
			rules.Resource = append(rules.Resource, authorizationv1.ResourceRule{Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames})
		}
		if len(r.NonResourceURLs) > 0 && withPaths {
			rules.NonResource = append(rules.NonResource, authorizationv1.NonResourceRule{Verbs: r.Verbs, NonResourceURLs: r.NonResourceURLs})
		}
	}
	return rules
}

type scopes map[string][]Holding

// add joins the rows of one source, such as a line of ABAC that has both a resource and a path.
func (s scopes) add(namespace string, h Holding) {
	if held := s[namespace]; len(held) > 0 {
		if last := &held[len(held)-1]; last.Source == h.Source && last.Only() == h.Only() && last.WithSubresources == h.WithSubresources {
			last.Resource, last.NonResource = slices.Concat(last.Resource, h.Resource), slices.Concat(last.NonResource, h.NonResource)
			return
		}
	}
	s[namespace] = append(s[namespace], h)
}

func (s scopes) sorted() []Scope {
	all := []Scope{}
	for _, namespace := range slices.SortedFunc(maps.Keys(s), access.CompareNamespaces) {
		all = append(all, Scope{namespace, s[namespace]})
	}
	return all
}

// RulesIn is the answer of a rules review, but that it knows which deny rules are in force on the table's occasion.
func RulesIn(ctx context.Context, t *access.Table, user attributes.User, namespace string) (engines.Rules, error) {
	a := attributes.Attributes{User: user}
	t.Occasion.Stamp(&a)
	granting := slices.DeleteFunc(slices.Clone(t.Engines), func(engine engines.Engine) bool { return inspect.Name(engine) == deny.Name })
	rules, err := granting.RulesFor(ctx, user, namespace)
	var names []string
	for _, d := range denialsOf(t, &a) {
		if !d.AppliesIn(namespace) {
			continue
		}
		if names = append(names, d.Name); d.InForce(&a) == access.If {
			names[len(names)-1] += " (" + d.Terms() + ")"
		}
	}
	if len(names) > 0 {
		rules.Incomplete = true
		err = utilerrors.Flatten(utilerrors.NewAggregate([]error{errors.New("deny rules may refuse some of what is listed: " + strings.Join(names, ", ")), err}))
	}
	return deny.Without(certainDenials(t, &a), namespace, rules), err
}

// ConditionalIn returns the holdings in a namespace that a list of plain rules cannot hold.
func (h *Holdings) ConditionalIn(namespace string) (conditional []Holding) {
	listed := map[[2]string]bool{}
	for _, scope := range slices.Concat(h.Scopes, h.Inactive) {
		if scope.Namespace != access.Everywhere && !policyrule.PatternsGrant([]string{scope.Namespace}, namespace) {
			continue
		}
		for _, held := range scope.Holdings {
			if key := [2]string{held.Source.Object, held.Only()}; !listed[key] && (held.Condition+held.Impersonation != "" || slices.ContainsFunc(held.Names, policyrule.IsPattern)) {
				listed[key], conditional = true, append(conditional, held)
			}
		}
	}
	return conditional
}
