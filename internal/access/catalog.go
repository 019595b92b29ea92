package access

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/hosts"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

// Catalog is a snapshot's decide.Catalog. It makes the table when a search first needs it.
type Catalog struct {
	built *snapshot.Built
	table func() *Table
}

// NewCatalog does no work.
func NewCatalog(s *snapshot.Built) *Catalog {
	return &Catalog{s, sync.OnceValue(func() *Table { return New(s) })}
}

// Mark implements decide.Catalog.
func (c *Catalog) Mark(r *attributes.Request) (team string) {
	if team = c.built.Routes.TeamAt(r.Host); team != "" {
		r.Context = map[string]string{routes.Mark: team}
	}
	return team
}

// TeamOwning goes by the Teams and not by the routes, since a team's route may name any of its hosts as the audience.
func (c *Catalog) TeamOwning(audience string) string {
	host, _ := hosts.Normalize(audience)
	for s := c.built; s != nil; s = s.Newer() {
		for _, status := range s.Teams.All() {
			if status.Team != nil && hosts.Within(host, status.Team.Hosts) {
				return status.Name
			}
		}
	}
	return ""
}

// tables are those that must all allow. What either proposes may be within what the other allows.
func (c *Catalog) tables(to *decide.Leads) []*Table {
	tables := c.table().InForce()
	if len(OpaqueEngines(tables...)) > 0 {
		to.Gaps |= decide.GapWebhook
	}
	if c.built.Refusal != nil {
		to.Gaps |= decide.GapFailure
	}
	return tables
}

// Objects implements decide.Catalog.
func (c *Catalog) Objects(a *attributes.Attributes, anywhere bool, team string, to *decide.Leads) {
	for _, t := range c.tables(to) {
		named := map[*Rules]*ruleNames{} // Many rows share a role.
		for _, h := range t.HeldBy(&a.User) {
			if named[h.Rules] == nil {
				named[h.Rules] = namesInRules(h.Row, a)
			}
			if named[h.Rules].isEmpty() || !h.isInForce(a) {
				continue
			}
			namespaces, gaps := []string{a.Namespace}, decide.Gaps(0)
			if anywhere {
				namespaces, gaps = t.namespacesOf(h.Row, team)
			} else if !h.InNamespaceOf(a) {
				continue
			}
			if to.Gaps |= gaps; len(namespaces) == 0 {
				continue
			}
			names, gaps := h.namesAmong(named[h.Rules], a)
			to.Gaps |= gaps | h.gaps()
			for _, namespace := range namespaces {
				for _, name := range names {
					if !to.Add(decide.Lead{Namespace: namespace, Name: name}) {
						return
					}
				}
			}
		}
	}
}

// ruleNames are the objects for which a role has a question's verb and resource.
type ruleNames struct {
	all   bool
	names []string
}

func (n *ruleNames) isEmpty() bool { return !n.all && len(n.names) == 0 }

func namesInRules(row *Row, a *attributes.Attributes) *ruleNames {
	found := new(ruleNames)
	for rule := range row.Rules.All() {
		if row.allowsAnyName(rule.PolicyRule, a) {
			found.all, found.names = found.all || len(rule.ResourceNames) == 0, append(found.names, rule.ResourceNames...)
		}
	}
	return found
}

// namesAmong has the empty name for all objects. The evaluation sorts out which of the others the row really allows.
func (r *Row) namesAmong(inRules *ruleNames, a *attributes.Attributes) (names []string, gaps decide.Gaps) {
	switch {
	case r.Own == ownName:
		return []string{strings.TrimPrefix(a.User.Name, nodePrefix)}, 0
	case r.Own != "":
		return nil, 0 // It needs a selector.
	case inRules.all && len(r.Names) == 0:
		names = []string{""}
	case inRules.all:
		for _, name := range r.Names {
			if policyrule.IsPattern(name) && r.Grant != nil {
				gaps = decide.GapPattern
			} else {
				names = append(names, name)
			}
		}
	}
	// In a rule these two are plain names, and a caller would take them for all.
	return append(names, slices.DeleteFunc(slices.Clone(inRules.names), func(name string) bool { return name == "" || name == "*" })...), gaps
}

// namespacesOf has the empty namespace for all of them. With a team, it says nothing about any that is not the team's.
func (t *Table) namespacesOf(row *Row, team string) (namespaces []string, gaps decide.Gaps) {
	var owned []string
	if owner := t.Team(team); owner != nil {
		owned = owner.Namespaces
	}
	if team == "" && row.InNamespaceOf(&attributes.Attributes{}) {
		return []string{""}, 0
	}
	for _, namespace := range row.Namespaces {
		if !policyrule.IsPattern(namespace) {
			if team == "" || t.Owner(namespace) == team {
				namespaces = append(namespaces, namespace)
			}
			continue
		}
		if team == "" || t.Owner(namespace) == team {
			gaps = decide.GapPattern
		}
		for _, own := range owned {
			switch {
			case !policyrule.PatternsMatch([]string{namespace}, own):
			case policyrule.IsPattern(own):
				gaps = decide.GapPattern
			default:
				namespaces = append(namespaces, own)
			}
		}
	}
	return namespaces, gaps
}

// Users leaves the privileged groups aside, since they would make every search incomplete.
func (c *Catalog) Users(a *attributes.Attributes, to *decide.Leads) {
	for _, t := range c.tables(to) {
		for row := range t.RowsNear(a) {
			if row.Engine == t.privileged.EngineName() || !row.isInForce(a) || !row.HasNameOf(a) || !row.RulesAllow(a) {
				continue
			}
			to.Gaps |= row.gaps()
			for _, subject := range row.Subjects {
				if len(subject.Groups) > 0 {
					to.Gaps |= decide.GapGroup
				}
				if subject.User != "" && !subject.IsEveryNode() && !to.Add(decide.Lead{Name: subject.User}) {
					return
				}
			}
		}
	}
}

// Verbs proposes Kubernetes' own for a "*".
func (c *Catalog) Verbs(a *attributes.Attributes, to *decide.Leads) {
	verbs, asked := map[string]bool{}, *a
	for _, t := range c.tables(to) {
		for _, h := range t.HeldBy(&a.User) {
			if !h.InScope(a) || !h.isInForce(a) {
				continue
			}
			for rule := range h.Rules.All() {
				if len(rule.Verbs) == 0 {
					continue
				}
				if asked.Verb = rule.Verbs[0]; !h.RuleAllows(&rule.PolicyRule, &asked) {
					continue
				}
				to.Gaps |= h.gaps()
				for _, verb := range rule.Verbs {
					verbs[verb] = true
				}
			}
		}
	}
	if verbs["*"] {
		to.Gaps |= decide.GapPattern
		for _, verb := range ResourceVerbs() {
			verbs[verb] = true
		}
	}
	for verb := range verbs {
		if verb != "*" && verb != "" {
			to.Add(decide.Lead{Name: verb})
		}
	}
}

// HoldsForAll implements decide.Catalog.
func (c *Catalog) HoldsForAll(ctx context.Context, a *attributes.Attributes, anywhere bool) (bool, decide.Gaps) {
	t := c.table()
	if !anywhere {
		t = t.In(a.Namespace)
	}
	for _, table := range t.InForce() {
		if table.IsPrivileged(&a.User) {
			continue
		}
		if spared, gaps := table.sparesAll(a, anywhere); !spared {
			return false, gaps
		}
		if table.mayBeOverruled() {
			return false, decide.GapWebhook
		}
		if table.grantsAll(ctx, a, anywhere) {
			continue
		}
		if t.newer != nil {
			return false, decide.GapReload
		}
		// Objects has said so if a condition is why. Otherwise the row is for the cluster scope alone.
		if anywhere && table.grantsAll(ctx, a, false) {
			return false, decide.GapPattern
		}
		return false, 0
	}
	return true, 0
}

// sparesAll leaves to the evaluation a deny rule whose condition is the same for all objects.
func (t *Table) sparesAll(a *attributes.Attributes, anywhere bool) (bool, decide.Gaps) {
	denying := t.Denying
	if anywhere {
		denying = t.DenyingSome
	}
	var gaps decide.Gaps
	for _, d := range denying(a) {
		switch {
		case d.Condition == nil && d.Covers(a):
			return false, 0
		case d.Condition == nil || mayReadObject(d.Condition) || !d.Reaches(a) || !d.Covers(a):
			gaps = decide.GapDenyRule
		}
	}
	return gaps == 0, gaps
}

// mayBeOverruled tells whether an engine that we cannot see into, and that may deny, comes before one that grants.
func (t *Table) mayBeOverruled() bool {
	isOpaque := func(engine engines.Engine) bool { return slices.Contains(t.Opaque, inspect.Name(engine)) }
	first := slices.IndexFunc(t.Engines, isOpaque)
	return first >= 0 && slices.ContainsFunc(t.Engines[first:], func(engine engines.Engine) bool { return !isOpaque(engine) })
}

// grantsAll tells whether one row allows every object that the question stands for.
func (t *Table) grantsAll(ctx context.Context, a *attributes.Attributes, anywhere bool) bool {
	sample := *a
	if sample.Name = cmp.Or(a.Name, Other); anywhere {
		sample.Namespace = Other
	}
	for g := range t.Granter().Matching(&sample) {
		if g.Covers(a) && !mayReadObject(g.Condition) && g.Holds(ctx, a) == nil {
			return true
		}
	}
	for h := range t.Near(&sample) {
		if h.Grant == nil && h.Covers(&sample) && h.Covers(a) {
			return true
		}
	}
	return false
}

// mayReadObject takes a Grant's or a deny rule's condition, or nil. The word is in "namespace" too.
func mayReadObject(condition policyrule.Condition) bool {
	return strings.Contains(policyrule.Expression(condition), "name")
}

// isInForce goes by a Grant's period and ranges, as its engine does: an unknown address is in none.
func (r *Row) isInForce(a *attributes.Attributes) bool {
	if r.Grant == nil {
		return true
	}
	_, failure := r.Grant.Check(a)
	return failure == nil
}

// gaps are those of a search on which the row bears.
func (r *Row) gaps() decide.Gaps {
	if r.Grant != nil && r.Grant.Condition != nil {
		return decide.GapCondition
	}
	return 0
}
