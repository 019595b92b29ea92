package diff

import (
	"fmt"
	"slices"
	"strconv"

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
	edges    edges
	// denyRows are those of both tables.
	denyRows []*access.DenyRow
	// ruleSets numbers lists of rules by their content.
	ruleSets map[string]int
	numbered map[*access.Rules]int
	// namesakes are the changed Grants that both tables have. How their terms differ is told once, and not for each verb.
	namesakes map[string]bool
	// audiences are by the deny rules that reach a question.
	audiences map[string]*audience
	truncated bool
	found     map[changeKey]bool
}

func newComparison(before, after *access.Table) *comparison {
	return &comparison{
		before: before, after: after, edges: edgesOf(before, after), denyRows: slices.Concat(before.DenyRows, after.DenyRows),
		occasion: attributes.Attributes{Time: before.Occasion.At, ClientAddress: before.Occasion.ClientAddress},
		ruleSets: map[string]int{}, numbered: map[*access.Rules]int{}, namesakes: map[string]bool{}, audiences: map[string]*audience{}, found: map[changeKey]bool{},
	}
}

// shape is what decides a row's questions, beside its subjects and its namespace.
type shape struct {
	frame
	rules int
}

// frame is how a row narrows or widens its rules.
type frame struct {
	names                     string
	own                       access.Ownership
	withSubresources, isGrant bool
	// everywhere tells that "*" takes in the cluster scope and paths too.
	everywhere bool
}

func (c *comparison) shapeOf(row *access.Row) shape {
	if c.numbered[row.Rules] == 0 {
		var text []byte
		for rule := range row.Rules.All() {
			text = append(append(text, access.RuleKey(&rule.PolicyRule)...), '\n')
		}
		if c.ruleSets[string(text)] == 0 {
			c.ruleSets[string(text)] = len(c.ruleSets) + 1
		}
		c.numbered[row.Rules] = c.ruleSets[string(text)]
	}
	f := frame{own: row.Own, withSubresources: row.Rules.WithSubresources, everywhere: row.InNamespaceOf(new(attributes.Attributes))}
	if len(row.Names) > 0 {
		f.names, f.isGrant = fmt.Sprintf("%q", row.Names), row.Grant != nil
	}
	return shape{f, c.numbered[row.Rules]}
}

// content is all of a row but its name, so renaming one is no change.
type content struct {
	shape
	subjectsAndNamespaces, terms string
}

func (c *comparison) contentOf(row *access.Row) content {
	text := make([]byte, 0, 256)
	add := func(mark byte, words ...string) {
		for _, word := range words {
			text = append(append(strconv.AppendInt(text, int64(len(word)), 10), mark), word...)
		}
	}
	for _, subject := range row.Subjects {
		add('u', subject.User)
		add('g', subject.Groups...)
	}
	add('n', row.Namespaces...)
	return content{c.shapeOf(row), string(text), row.Terms()}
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
	type difference struct {
		shape
		namespace, lessRules string
	}
	known := map[difference][]question{}
	for _, row := range rows {
		for _, subject := range row.Subjects {
			for _, namespace := range row.Namespaces {
				twins := inPlace[c.placeOf(row, subject, namespace)]
				d := difference{shape: c.shapeOf(row), namespace: c.classOf(namespace)}
				for _, twin := range twins {
					d.lessRules += strconv.Itoa(c.shapeOf(twin).rules) + " "
				}
				if _, ok := known[d]; !ok {
					known[d] = c.questionsBeyond(row, d.namespace, twins)
				}
				c.ask(row, subject, namespace, known[d], gained)
			}
		}
	}
}

func (c *comparison) questionsBeyond(row *access.Row, namespace string, twins []*access.Row) (questions []question) {
	for a := range c.samples(row, namespace, c.edges.boxes()) {
		if !slices.ContainsFunc(twins, func(twin *access.Row) bool { return twin.RulesAllow(&a) }) {
			questions = append(questions, question{Attributes: a, audience: c.audienceOf(&a, nil)})
		}
	}
	return questions
}

// compareDenials takes the single rules of deny rows that only one of the tables has, and asks about all rows.
func (c *comparison) compareDenials(entries []*access.DenyRow, rows []*access.Row) {
	type class struct {
		shape
		namespace string
	}
	known := map[class][]question{}
	for _, row := range rows {
		if len(entries) == 0 || row.Lapsed(&c.occasion) != nil {
			continue
		}
		for _, namespace := range row.Namespaces {
			key := class{c.shapeOf(row), c.classOf(namespace)}
			if _, ok := known[key]; !ok {
				known[key] = c.questionsReached(row, key.namespace, entries)
			}
			for i := 0; i < len(row.Subjects) && len(known[key]) > 0; i++ {
				c.ask(row, row.Subjects[i], namespace, known[key], true)
				c.ask(row, row.Subjects[i], namespace, known[key], false)
			}
		}
	}
}

func (c *comparison) questionsReached(row *access.Row, namespace string, entries []*access.DenyRow) (questions []question) {
	for _, entry := range entries {
		if !mayMeet(entry, row, namespace) {
			continue
		}
		for a := range c.samples(row, namespace, boxesOf(entry, c.after.EmulatedVersion)) {
			if !entry.Reaches(&a) {
				continue
			}
			if whom := c.audienceOf(&a, entry); whom.anyone || len(whom.users) > 0 {
				questions = append(questions, question{a, whom})
			}
		}
	}
	return questions
}

// ask records each question whose answer changes that way for the subject, or for some of its members.
func (c *comparison) ask(row *access.Row, subject access.Subject, namespace string, questions []question, gained bool) {
	// The row's own terms are taken to hold, and so are the same terms elsewhere, and its namesake's.
	terms := row.Terms()
	holds := func(other *access.Row) bool {
		return row.Grant != nil && (other.Source.Object == row.Source.Object && c.namesakes[row.Source.Object] || other.Terms() == terms)
	}
	for i := range questions {
		whom := questions[i].audience
		if !whom.anyone && subject.User != "" && !subject.IsEveryNode() && !whom.users[subject.User] {
			continue
		}
		a := questions[i].Attributes
		if a.Namespace == anyPlain {
			a.Namespace = namespace
		}
		for pass, denies := range whom.assumptions {
			assume := access.Assumption{Grants: holds, Denies: denies}
			for _, some := range subject.Narrowest(whom.combinations, func(user *attributes.User) bool {
				asked := a
				asked.User = *user
				row.Own.Meet(&asked)
				return c.after.Allows(&asked, assume) == gained && c.before.Allows(&asked, assume) != gained
			}) {
				if key := keyOf(some, &a, terms, gained); !c.found[key] {
					key.conditional = pass > 0
					c.found[key] = true
				}
			}
		}
	}
}
