package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Holdings are all that one user may do, anywhere.
type Holdings struct {
	User   string   `json:"user"`
	Groups []string `json:"groups"`
	// Scopes start with the cluster-wide one, and then go by name.
	Scopes []Scope `json:"scopes"`
	// Denied are the deny rules that apply to the user. What they surely take is already left out of Scopes.
	Denied []Denial `json:"denied,omitempty"`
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
	Holder
	// Names narrow the rules to some objects. They are a Grant's, and may be patterns.
	Names []string `json:"names,omitempty"`
	// WithSubresources tells that each resource comes with its subresources, as in ABAC.
	WithSubresources bool                              `json:"withSubresources,omitempty"`
	Resource         []authorizationv1.ResourceRule    `json:"resourceRules,omitempty"`
	NonResource      []authorizationv1.NonResourceRule `json:"nonResourceRules,omitempty"`
}

// HoldingsOf lists all that a user may do, by namespace and by what grants it.
func (p *Policy) HoldingsOf(user attributes.User) Holdings {
	p = p.on(p.Occasion.orNow())
	h := Holdings{User: user.Name, Groups: user.Groups, Scopes: []Scope{}, Caveats: p.caveats("more, or deny some of this")}
	if p.node != nil && isNode(&user) {
		h.Caveats = append(h.Caveats, "the Node engine also allows a node what its own pods need, which who-can and where-can show")
	}
	for _, rule := range p.denyRules {
		if p.appliesTo(rule, &user) {
			h.Denied = append(h.Denied, p.denialOf(rule))
		}
	}

	byNamespace := map[string][]Holding{}
	if holder, ok := p.privilegeOf(&user); ok {
		all := []string{"*"}
		byNamespace[everywhere] = []Holding{{
			Holder: holder, Resource: []authorizationv1.ResourceRule{{Verbs: all, APIGroups: all, Resources: all}},
			NonResource: []authorizationv1.NonResourceRule{{Verbs: all, NonResourceURLs: all}},
		}}
	}
	for g := range p.grants(func(s Subject) bool { return s.Includes(&user) }) {
		for _, namespace := range g.namespaces() {
			held := byNamespace[namespace]
			if len(held) == 0 || held[len(held)-1].Source != g.via {
				held = append(held, Holding{Holder: p.holderOf(g), WithSubresources: g.withSubresources})
			}
			// A binding that names both the user and a group of the user's is listed once.
			if last := &held[len(held)-1]; last.User == g.subject.User && slices.Equal(last.Groups, g.subject.Groups) {
				last.add(g)
			}
			byNamespace[namespace] = held
		}
	}

	denials := deny.New(p.denyRules)
	for _, namespace := range slices.SortedFunc(maps.Keys(byNamespace), compareNamespaces) {
		scope := Scope{Namespace: namespace}
		for _, held := range byNamespace[namespace] {
			asked := namespace
			if namespace == everywhere {
				asked = ""
			}
			left := denials.FilterRules(user, asked, engines.Rules{Resource: held.Resource, NonResource: held.NonResource})
			if held.Resource, held.NonResource = left.Resource, left.NonResource; len(left.Resource)+len(left.NonResource) > 0 {
				scope.Holdings = append(scope.Holdings, held)
			}
		}
		if len(scope.Holdings) > 0 {
			h.Scopes = append(h.Scopes, scope)
		}
	}
	return h
}

func (h *Holding) add(g *grant) {
	r := g.rule
	if g.of != nil {
		h.Names = g.of.Names
	}
	if len(r.Resources) > 0 {
		h.Resource = append(h.Resource, authorizationv1.ResourceRule{Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames})
	}
	if path := new(attributes.Attributes); len(r.NonResourceURLs) > 0 && g.inNamespaceOf(path) && !g.lacksNameOf(path) {
		h.NonResource = append(h.NonResource, authorizationv1.NonResourceRule{Verbs: r.Verbs, NonResourceURLs: r.NonResourceURLs})
	}
}

// Only is what narrows the holding beyond its rules, as in "for the names docs/*, until 2027-01-04T13:00:00Z".
func (h *Holding) Only() string {
	if len(h.Names) == 0 {
		return h.Condition
	}
	return strings.TrimSuffix("for the names "+strings.Join(h.Names, " or ")+", "+h.Condition, ", ")
}

func compareNamespaces(a, b string) int {
	rank := func(namespace string) int { return slices.Index([]string{"", everywhere}, namespace) }
	return cmp.Or(cmp.Compare(rank(b), rank(a)), strings.Compare(a, b))
}

func isNode(user *attributes.User) bool { return nodeSubject(other).Includes(user) }

func (p *Policy) appliesTo(rule *deny.Rule, user *attributes.User) bool {
	includes := func(s Subject) bool { return s.Includes(user) }
	return slices.ContainsFunc(subjectsOf(rule.Subjects, ""), includes) && !slices.ContainsFunc(subjectsOf(rule.ExceptSubjects, ""), includes)
}

func (p *Policy) privilegeOf(user *attributes.User) (Holder, bool) {
	for _, group := range p.privileged {
		if slices.Contains(user.Groups, group) {
			return p.privilegedHolder(group), true
		}
	}
	return Holder{}, false
}

// ConditionalIn returns the holdings in a namespace that a list of plain rules cannot hold.
func (h *Holdings) ConditionalIn(namespace string) (conditional []Holding) {
	listed := map[engines.Source]bool{}
	for _, scope := range h.Scopes {
		if scope.Namespace != everywhere && !policyrule.PatternsGrant([]string{scope.Namespace}, namespace) {
			continue
		}
		for _, held := range scope.Holdings {
			if !listed[held.Source] && (held.Condition != "" || slices.ContainsFunc(held.Names, policyrule.IsPattern)) {
				listed[held.Source], conditional = true, append(conditional, held)
			}
		}
	}
	return conditional
}
