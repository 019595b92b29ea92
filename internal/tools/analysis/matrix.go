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
	matrixVerbs      = 24
	matrixNames      = 8
	matrixNamespaces = 200
)

// MatrixQuery chooses a page of the matrix.
type MatrixQuery struct {
	// Namespace is empty for the cluster scope.
	Namespace string `json:"namespace"`
	// Subject and Resource keep the rows and columns whose names contain them, in any case.
	// Resource also drops the rows whose own rules have nothing to do with those columns.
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
	// Hint is set if the namespace looks like a slip.
	Hint     string `json:"hint,omitempty"`
	Revision string `json:"revision"`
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
	// Elsewhere are some of the other namespaces in which the policy grants the subject something.
	Elsewhere []string `json:"elsewhere,omitempty"`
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
	// Except are those among the subject whom the deny rules spare, as WhoCan lists them.
	Except []Subject `json:"except,omitempty"`
	// Limits are some of the rules that keep the access from being whole.
	Limits []Limit `json:"limits,omitempty"`
}

// Limit is a deny rule, or a grant that holds only in part.
type Limit struct {
	Source engines.Source `json:"source"`
	Text   string         `json:"text"`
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
	m := &Matrix{Rows: []MatrixRow{}, Namespaces: p.namespacesNear(q.Namespace), Other: other, Hint: p.UnnamedNamespaceHint(q.Namespace), Revision: p.Revision}
	policies := p.inForce()
	if len(policies) > 1 {
		m.Incomplete = append(m.Incomplete, "A reload has failed. Rows and columns are the last good policy's, and a cell shows only what the newer files allow too.")
	}
	for _, name := range opaqueEngines(policies...) {
		engine := describeEngine(name)
		m.Incomplete = append(m.Incomplete, strings.ToUpper(engine[:1])+engine[1:]+" may allow more, or deny some of this.")
	}
	var columns []MatrixColumn
	if q.Resource != "" {
		columns = p.columnsLike(q)
	}
	var subjects []namedSubject
	subjects, m.RowPage = pageOf(p.matrixSubjects(q, columns), q.FirstRow, matrixRows)
	members := make([]attributes.User, len(subjects))
	for i := range subjects {
		members[i] = subjects[i].member()
	}
	grants := p.grantsIn(q.Namespace, func(s Subject) bool {
		return slices.ContainsFunc(members, func(member attributes.User) bool { return s.Includes(&member) })
	})
	if q.Resource == "" {
		columns = p.matrixColumns(q, slices.Values(grants))
	}
	m.Columns, m.ColumnPage = pageOf(columns, q.FirstColumn, matrixColumns)

	judge, elsewhere := newMatrixJudge(policies), p.namespacesBeside(q.Namespace, subjects)
	for i, member := range members {
		row := MatrixRow{subjects[i].name, member.Name, member.Groups, elsewhere[subjects[i].name], make([][]MatrixCell, len(m.Columns))}
		partial := partialGrants(grants, &member)
		for j, column := range m.Columns {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			a := column.question
			a.User = member
			for _, a.Verb = range column.Verbs {
				row.Cells[j] = append(row.Cells[j], judge.explainedCell(a, subjects[i].Subject, partial))
			}
		}
		m.Rows = append(m.Rows, row)
	}
	return m, nil
}

// pageOf returns the first page if there is no item at first, as after a list has shrunk.
func pageOf[T any](all []T, first, size int) ([]T, Page) {
	if first < 0 || first >= len(all) {
		first = 0
	}
	return append([]T{}, all[first:min(first+size, len(all))]...), Page{first, size, len(all)}
}

// partialGrants returns the user's grants that are for some objects only, or have terms.
func partialGrants(grants []*grant, user *attributes.User) []*grant {
	var partial []*grant
	for _, g := range grants {
		if (len(g.someNames()) > 0 || g.terms() != "") && g.subject.Includes(user) {
			partial = append(partial, g)
		}
	}
	return partial
}
