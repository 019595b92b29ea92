package access

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
)

// DenyRow takes away whatever it reaches from its subjects, but for its exceptions.
type DenyRow struct {
	*deny.Rule
	// Except leaves out the privileged groups, which every deny rule spares.
	Denied, Except []Subject
	spared         []Subject
}

func denyRows(rules []*deny.Rule, privileged engines.PrivilegedGroups) []*DenyRow {
	rows, subjects := make([]*DenyRow, len(rules)), new(subjectLists)
	for i, rule := range rules {
		spared := subjects.of(rule.ExceptSubjects, "")
		except := slices.DeleteFunc(slices.Clone(spared), func(s Subject) bool { return s.User == "" && slices.Contains(privileged, s.Groups[0]) })
		rows[i] = &DenyRow{rule, subjects.of(rule.Subjects, ""), except, spared}
	}
	return rows
}

// AppliesTo tells whether the user is one of its subjects, and no exception.
func (d *DenyRow) AppliesTo(user *attributes.User) bool {
	includes := func(s Subject) bool { return s.Includes(user) }
	return slices.ContainsFunc(d.Denied, includes) && !slices.ContainsFunc(d.spared, includes)
}

// InForce tells whether its terms hold at the question's time and address. An open one of those, or a condition, makes that If.
func (d *DenyRow) InForce(a *attributes.Attributes) Verdict {
	switch unknown, failure := d.Check(a); {
	case failure != nil && !unknown:
		return No
	case unknown || d.Condition != nil:
		return If
	}
	return Yes
}

// Reaching returns the deny rows that reach the question and may be in force, whoever asks.
func (t *Table) Reaching(a *attributes.Attributes) (rows []*DenyRow) {
	for _, d := range t.DenyRows {
		if d.InForce(a) != No && d.Reaches(a) {
			rows = append(rows, d)
		}
	}
	return rows
}

// Denying is Reaching for the question's user.
func (t *Table) Denying(a *attributes.Attributes) (rows []*DenyRow) {
	for _, d := range t.DenyRows {
		if d.mayDeny(a) {
			rows = append(rows, d)
		}
	}
	return rows
}

// DenyingSome is Denying by ReachesSome.
func (t *Table) DenyingSome(a *attributes.Attributes) (rows []*DenyRow) {
	for _, d := range t.DenyRows {
		if d.AppliesTo(&a.User) && d.InForce(a) != No && d.ReachesSome(a) {
			rows = append(rows, d)
		}
	}
	return rows
}

func (d *DenyRow) mayDeny(a *attributes.Attributes) bool {
	return d.AppliesTo(&a.User) && d.InForce(a) != No && d.Reaches(a)
}

// Denial is a deny rule as the tools show it.
type Denial struct {
	Source    engines.Source `json:"source"`
	Subjects  []Subject      `json:"subjects"`
	Except    []Subject      `json:"except,omitempty"`
	Condition string         `json:"condition,omitempty"`
	// InForce is the rule's window and ranges, if they are known to hold.
	InForce string `json:"inForce,omitempty"`
	// Namespaces is empty for all.
	Namespaces []string `json:"namespaces,omitempty"`
	Rules      []string `json:"rules"`
}

// Denial describes the row at the question's time and address.
func (d *DenyRow) Denial(a *attributes.Attributes) Denial {
	denial := Denial{Source: d.Source(), Subjects: d.Denied, Except: d.Except, Namespaces: d.Namespaces}
	if _, failure := d.Check(a); failure != nil {
		denial.Condition = "it is in force: " + d.Terms()
	} else if denial.InForce = d.Describe(); d.Condition != nil {
		denial.Condition = fmt.Sprint(d.Condition)
	}
	for i := range d.Rules {
		denial.Rules = append(denial.Rules, DescribeRule(&d.Rules[i]))
	}
	return denial
}

// AddTo leaves a list as it is if it has the rule already, as both versions of a policy may, if on another line.
func (d Denial) AddTo(list []Denial) []Denial {
	if slices.ContainsFunc(list, func(other Denial) bool {
		other.Source.Line = d.Source.Line
		return other.Source == d.Source && reflect.DeepEqual(other, d)
	}) {
		return list
	}
	return append(list, d)
}
