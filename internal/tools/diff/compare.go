package diff

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
)

// An answer can change only within a row that changed, or where a deny rule that changed meets any row.
// For those rows a comparison asks both tables about each value that they name, and about an unnamed value
// for each wildcard. It asks as the row's subject, alone and together with those whom deny rules single out.
// A large policy has few different roles, so the questions are worked out once for each shape of row.

type comparison struct {
	before, after *access.Table
	// occasion has the time and the address of every question. An open one stands for all.
	occasion attributes.Attributes
	// whole has the boxes for a row that changed.
	whole []box
	// denyRows are those of both tables.
	denyRows []*access.DenyRow
	// ruleSets numbers lists of rules by their content.
	ruleSets map[string]int
	numbered map[*access.Rules]int
	// namesakes are the changed Grants that both tables have. How their terms differ is told once, and not for each verb.
	namesakes  map[string]bool
	beyondTwin map[pair][]batch
	// classes has a namespace for each set of deny rules that name some.
	classes map[string]string
	// audiences are by the deny rules that reach a question.
	audiences map[string]*audience
	truncated bool
	found     map[changeKey]bool
}

func newComparison(before, after *access.Table) *comparison {
	return &comparison{
		before: before, after: after, whole: boxesForRows(before, after), denyRows: slices.Concat(before.DenyRows, after.DenyRows),
		occasion: attributes.Attributes{Time: before.Occasion.At, ClientAddress: before.Occasion.ClientAddress},
		ruleSets: map[string]int{}, numbered: map[*access.Rules]int{}, namesakes: map[string]bool{}, audiences: map[string]*audience{}, found: map[changeKey]bool{},
		beyondTwin: map[pair][]batch{}, classes: map[string]string{},
	}
}

// compareRows takes the rows that only one of the tables has. An old one can only be lost, and a new one gained.
func (c *comparison) compareRows(gone, come []*access.Row) {
	lapsed := func(row *access.Row) bool { return row.Lapsed(&c.occasion) != nil }
	gone, come = slices.DeleteFunc(slices.Clone(gone), lapsed), slices.DeleteFunc(slices.Clone(come), lapsed)
	oldGrants := map[string]bool{}
	for _, row := range gone {
		oldGrants[row.Source.Object] = row.Grant != nil
	}
	for _, row := range come {
		if oldGrants[row.Source.Object] {
			c.namesakes[row.Source.Object] = true
		}
	}
	c.askBeyond(gone, come, false)
	c.askBeyond(come, gone, true)
}

// place is where a row gives one subject something, and on what terms.
type place struct {
	frame
	user, group, namespace, terms string
}

func (c *comparison) placeOf(row *access.Row, subject access.Subject, namespace string) place {
	p := place{frame: c.shapeOf(row).frame, user: subject.User, namespace: namespace, terms: row.Terms()}
	if len(subject.Groups) > 0 {
		p.group = subject.Groups[0] // No row's subject has more.
	}
	if c.namesakes[row.Source.Object] {
		p.terms = row.Source.Object
	}
	return p
}

// askBeyond asks about what rows give, and others do not give in the same place.
func (c *comparison) askBeyond(rows, others []*access.Row, gained bool) {
	inPlace := map[place][]*access.Row{}
	for _, other := range others {
		for _, subject := range other.Subjects {
			for _, namespace := range other.Namespaces {
				p := c.placeOf(other, subject, namespace)
				inPlace[p] = append(inPlace[p], other)
			}
		}
	}
	for _, row := range rows {
		for _, subject := range row.Subjects {
			for _, namespace := range row.Namespaces {
				c.ask(row, subject, namespace, c.beyond(row, namespace, likeliest(row, inPlace[c.placeOf(row, subject, namespace)])), gained)
			}
		}
	}
}

// likeliest picks the twin that will leave the fewest questions, and returns nil if there is none.
func likeliest(row *access.Row, twins []*access.Row) *access.Row {
	if len(twins) == 0 {
		return nil
	}
	return twins[max(0, slices.IndexFunc(twins, func(twin *access.Row) bool { return twin.Rules.Name == row.Rules.Name }))]
}

// pair is a row's shape and class of namespace, with the rules of a twin.
type pair struct {
	shape
	namespace string
	twin      int
}

// beyond returns the row's questions that a twin, which may be nil, does not allow.
func (c *comparison) beyond(row *access.Row, namespace string, twin *access.Row) []batch {
	key := pair{shape: c.shapeOf(row), namespace: c.classOf(namespace)}
	if twin != nil {
		key.twin = c.shapeOf(twin).rules
	}
	questions, known := c.beyondTwin[key]
	if !known {
		questions = c.questionsBeyond(row, key.namespace, twin)
		c.beyondTwin[key] = questions
	}
	return questions
}

func (c *comparison) questionsBeyond(row *access.Row, namespace string, twin *access.Row) (questions []batch) {
	var rules []*rbacv1.PolicyRule
	for rule := range row.Rules.All() {
		if twin == nil || !hasWhole(twin.Rules, &rule.PolicyRule) {
			rules = append(rules, &rule.PolicyRule)
		}
	}
	for a := range c.samples(row, rules, namespace, c.whole) {
		if twin == nil || !twin.RulesAllow(&a) {
			questions = withQuestion(questions, &a, c.audienceOf(&a, nil))
		}
	}
	return questions
}

// hasWhole tells whether one of the rules has all of another's values, which spares spelling that out.
func hasWhole(rules *access.Rules, rule *rbacv1.PolicyRule) bool {
	hasAll := func(list, values []string) bool {
		return !slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(list, value) })
	}
	for its := range rules.All() {
		if hasAll(its.Resources, rule.Resources) && hasAll(its.Verbs, rule.Verbs) && hasAll(its.APIGroups, rule.APIGroups) &&
			hasAll(its.NonResourceURLs, rule.NonResourceURLs) && slices.Equal(its.ResourceNames, rule.ResourceNames) {
			return true
		}
	}
	return false
}

// entry is a deny row of one rule.
type entry struct {
	*access.DenyRow
	boxes []box
}

// compareDenials takes the single rules of deny rows that only one of the tables has, and asks about all rows.
func (c *comparison) compareDenials(changed []*access.DenyRow, rows []*access.Row) {
	var entries []entry
	for _, d := range changed {
		entries = append(entries, entry{d, boxesOf(d, c.after.EmulatedVersion)})
	}
	type class struct {
		shape
		namespace string
	}
	known := map[class][]batch{}
	mayBeDenied := func(s access.Subject) bool { return !c.after.IsPrivileged(&attributes.User{Groups: s.Groups}) }
	for _, row := range rows {
		if len(entries) == 0 || row.Lapsed(&c.occasion) != nil || !slices.ContainsFunc(row.Subjects, mayBeDenied) {
			continue
		}
		for _, namespace := range row.Namespaces {
			key := class{c.shapeOf(row), c.classOf(namespace)}
			questions, ok := known[key]
			if !ok {
				questions = c.questionsReached(row, key.namespace, entries)
				known[key] = questions
			}
			for _, subject := range row.Subjects {
				c.ask(row, subject, namespace, questions, true)
				c.ask(row, subject, namespace, questions, false)
			}
		}
	}
}

func (c *comparison) questionsReached(row *access.Row, namespace string, entries []entry) (questions []batch) {
	for _, entry := range entries {
		for a := range c.samples(row, rulesNear(entry.DenyRow, row, namespace), namespace, entry.boxes) {
			if !entry.Reaches(&a) {
				continue
			}
			if whom := c.audienceOf(&a, entry.DenyRow); len(whom.changing) > 0 {
				questions = withQuestion(questions, &a, whom)
			}
		}
	}
	return questions
}

// ask records each question whose answer changes that way for the subject, or for some of its members.
func (c *comparison) ask(row *access.Row, subject access.Subject, namespace string, batches []batch, gained bool) {
	for _, b := range batches {
		if !b.audience.mayChange(subject, gained) {
			continue
		}
		for _, a := range b.questions {
			if isOneNamespace(namespace) {
				a.Namespace = namespace // In place of its class.
			}
			asker := subject
			if row.Own.ByName() {
				// Only the node of that name can be meant, and the row's terms tell the name.
				asker, a.Name = row.SubjectsFor(&a)[0], ""
			}
			c.askOne(row, asker, &a, b.audience, gained)
			if row.Team() == "" && mayBeImpersonation(&a) && c.before.Owner(a.Namespace)+c.after.Owner(a.Namespace) != "" {
				// A team may grant the same, but only within its namespaces.
				a.WithoutTeams = true
				c.askOne(row, asker, &a, b.audience, gained)
			}
		}
	}
}

func (c *comparison) askOne(row *access.Row, subject access.Subject, a *attributes.Attributes, whom *audience, gained bool) {
	// The row's own terms are taken to hold, and so are the same terms elsewhere, and its namesake's.
	terms := row.Terms()
	holds := func(other *access.Row) bool {
		return row.Grant != nil && (other.Source.Object == row.Source.Object && c.namesakes[row.Source.Object] || other.Terms() == terms)
	}
	for pass, denies := range whom.assumptions {
		assume := access.Assumption{Grants: holds, Denies: denies}
		changesFor := func(user *attributes.User) bool {
			asked := *a
			asked.User = *user
			row.Own.Meet(&asked)
			return c.after.Allows(&asked, assume) == gained && c.before.Allows(&asked, assume) != gained
		}
		for _, some := range subject.Narrowest(whom.combinations, changesFor) {
			if key := keyOf(some, a, termsToShow(row, a), gained); !c.found[key] {
				key.conditional = pass > 0
				c.found[key] = true
			}
		}
	}
}
