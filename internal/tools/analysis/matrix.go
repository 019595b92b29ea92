package analysis

import (
	"context"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
)

// A page of the matrix costs the same number of questions whatever the policy's size.
const (
	matrixRows       = 40
	matrixColumns    = 24
	matrixNames      = 8
	matrixNamespaces = 200
)

// MatrixQuery chooses a page of the matrix.
type MatrixQuery struct {
	// Namespace is empty for the cluster scope.
	Namespace string `json:"namespace"`
	// Subject and Resource keep the rows and columns whose names contain them, in any case.
	Subject     string `json:"subject"`
	Resource    string `json:"resource"`
	FirstRow    int    `json:"firstRow"`
	FirstColumn int    `json:"firstColumn"`
}

// Matrix is a page of subjects against the resources and paths that their rules name.
type Matrix struct {
	Rows       []MatrixRow    `json:"rows"`
	Columns    []MatrixColumn `json:"columns"`
	RowPage    Page           `json:"rowPage"`
	ColumnPage Page           `json:"columnPage"`
	// Namespaces are some that the policy names.
	Namespaces []string `json:"namespaces"`
	// Other is the value that stands in users and checks for any that no rule names.
	Other string `json:"other"`
	// Incomplete gives the reasons why the answers may not be exact.
	Incomplete []string `json:"incomplete,omitempty"`
	Revision   string   `json:"revision"`
}

// Page is a window of at most Size items, out of Total.
type Page struct {
	First int `json:"first"`
	Size  int `json:"size"`
	Total int `json:"total"`
}

// MatrixRow is a subject, with the user who was asked about in its place.
type MatrixRow struct {
	Subject string   `json:"subject"`
	User    string   `json:"user"`
	Groups  []string `json:"groups"`
	// Cells has an entry for each verb of each column.
	Cells [][]MatrixCell `json:"cells"`
}

// MatrixColumn is a resource or a path. Its Check has no verb.
type MatrixColumn struct {
	decisionlog.Check
	Name     string   `json:"name"`
	Verbs    []string `json:"verbs"`
	question attributes.Attributes
}

// MatrixCell is the answer for one verb.
type MatrixCell struct {
	Access Access `json:"access,omitempty"`
	// Name is an object that is allowed, where not all are.
	Name string `json:"name,omitempty"`
	// Terms are those on which a Grant allows it or, with AccessNamed, allows more.
	Terms string `json:"terms,omitempty"`
}

// Access is how far a verb is allowed. The zero value is not at all.
type Access string

const (
	// AccessAllowed holds for every object.
	AccessAllowed Access = "allowed"
	// AccessNamed holds for some objects only.
	AccessNamed Access = "named"
	// AccessConditional holds unless a deny rule's condition does.
	AccessConditional Access = "conditional"
	// AccessOnTerms holds only where the terms of a Grant do.
	AccessOnTerms Access = "terms"
	// AccessDenied is granted, and taken away by a deny rule.
	AccessDenied Access = "denied"
)

// Matrix returns one page. It fails only if ctx ends.
func (p *Policy) Matrix(ctx context.Context, q MatrixQuery) (*Matrix, error) {
	p = p.on(p.Occasion.orNow())
	m := &Matrix{Rows: []MatrixRow{}, Namespaces: p.namespacesNear(q.Namespace), Other: other, Revision: p.Revision}
	policies := []*Policy{p}
	if newer := p.Newer(); newer != nil {
		policies = append(policies, New(newer).on(p.Occasion))
		m.Incomplete = append(m.Incomplete, "A reload has failed. Rows and columns are the last good policy's, and a cell shows only what the newer files allow too.")
	}
	for _, name := range opaqueEngines(policies...) {
		engine := describeEngine(name)
		m.Incomplete = append(m.Incomplete, strings.ToUpper(engine[:1])+engine[1:]+" may allow more, or deny some of this.")
	}
	var subjects []namedSubject
	subjects, m.RowPage = pageOf(p.matrixSubjects(q), q.FirstRow, matrixRows)
	members := make([]attributes.User, len(subjects))
	for i := range subjects {
		members[i] = subjects[i].member()
	}
	grants := p.grantsIn(q.Namespace, func(s Subject) bool {
		return slices.ContainsFunc(members, func(member attributes.User) bool { return s.Includes(&member) })
	})
	m.Columns, m.ColumnPage = pageOf(p.matrixColumns(q, grants), q.FirstColumn, matrixColumns)

	judge := newMatrixJudge(policies)
	for i, member := range members {
		row := MatrixRow{Subject: subjects[i].name, User: member.Name, Groups: member.Groups, Cells: make([][]MatrixCell, len(m.Columns))}
		named := grantsWithNames(grants, &member)
		for j, column := range m.Columns {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			a := column.question
			for _, a.Verb = range column.Verbs {
				row.Cells[j] = append(row.Cells[j], judge.cell(a, member, named))
			}
		}
		m.Rows = append(m.Rows, row)
	}
	return m, nil
}

func pageOf[T any](all []T, first, size int) ([]T, Page) {
	if first < 0 || first >= len(all) {
		first = 0
	}
	return append([]T{}, all[first:min(first+size, len(all))]...), Page{first, size, len(all)}
}

// grantsWithNames returns the user's grants that are for some objects only.
func grantsWithNames(grants []*grant, user *attributes.User) []*grant {
	var named []*grant
	for _, g := range grants {
		if len(g.someNames()) > 0 && g.subject.Includes(user) {
			named = append(named, g)
		}
	}
	return named
}

// someNames is empty if the grant is for every name. It has a sample of each pattern.
func (g *grant) someNames() []string {
	if len(g.rule.ResourceNames) > 0 || g.of == nil {
		return g.rule.ResourceNames
	}
	return patternSamples(g.of.Names, nil)
}

type matrixJudge struct {
	served *Policy
	// These are without deny rules, with the unconditional ones, and with all. None has a conditional Grant.
	granting, lenient, strict chains
	// hopeful is lenient with every Grant.
	hopeful chains
}

func newMatrixJudge(policies []*Policy) (j matrixJudge) {
	for _, p := range policies {
		undenied := *p
		undenied.denyRules = nil
		j.granting, j.hopeful = append(j.granting, undenied.enumerable(noDenialHolds, noGrantHolds)), append(j.hopeful, p.enumerable(noDenialHolds, everyGrantHolds))
		j.lenient, j.strict = append(j.lenient, p.enumerable(noDenialHolds, noGrantHolds)), append(j.strict, p.enumerable(everyDenialHolds, noGrantHolds))
	}
	j.served = policies[0]
	return j
}

// chains has one chain for each policy that must allow: two while a reload fails.
type chains []engines.Union

func (c chains) allow(a attributes.Attributes, user attributes.User) bool {
	return !slices.ContainsFunc(c, func(chain engines.Union) bool { return !allows(chain, a, user) })
}

func (j matrixJudge) cell(a attributes.Attributes, user attributes.User, named []*grant) MatrixCell {
	cell := j.plainCell(a, user, named)
	if len(j.served.granter.Grants()) == 0 || cell.Access == AccessAllowed || cell.Access == AccessConditional {
		return cell
	}
	a.User = user
	for _, a.Name = range append([]string{""}, namesToTry(a, named)...) {
		if !j.hopeful.allow(a, user) || j.lenient.allow(a, user) {
			continue
		}
		var terms []string
		for g := range j.served.granter.Matching(&a) {
			if g.Conditional() && len(terms) < matrixNames {
				terms = append(terms, j.served.termsOf(g))
			}
		}
		if cell.Access != AccessNamed {
			cell = MatrixCell{Access: AccessOnTerms, Name: a.Name}
		}
		cell.Terms = strings.Join(terms, "; or ")
		break
	}
	return cell
}

func (j matrixJudge) plainCell(a attributes.Attributes, user attributes.User, named []*grant) MatrixCell {
	var cell MatrixCell
	if j.granting.allow(a, user) {
		switch {
		case j.strict.allow(a, user):
			return MatrixCell{Access: AccessAllowed}
		case j.lenient.allow(a, user):
			return MatrixCell{Access: AccessConditional}
		}
		cell.Access = AccessDenied
	}
	for _, name := range namesToTry(a, named) {
		if a.Name = name; j.strict.allow(a, user) {
			return MatrixCell{Access: AccessNamed, Name: name}
		} else if j.lenient.allow(a, user) {
			cell = MatrixCell{Access: AccessConditional, Name: name}
		}
	}
	return cell
}

// namesToTry starts with one that no rule has: a deny rule for one object refuses a question without a name.
func namesToTry(a attributes.Attributes, named []*grant) []string {
	if !a.ResourceRequest {
		return nil
	}
	var names []string
	if slices.Contains([]string{"get", "update", "patch", "delete"}, a.Verb) {
		names = append(names, other)
	}
	for _, g := range named {
		some := g.someNames()
		for _, a.Name = range some[:min(len(some), matrixNames)] {
			if len(names) < matrixNames && g.covers(&a) {
				names = append(names, a.Name)
			}
		}
	}
	return names
}
