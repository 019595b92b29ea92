// Package matrix is the console's overview: pages of subjects against what they may do in one namespace.
package matrix

import (
	"context"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
)

// A page of the matrix costs the same number of questions whatever the policy's size.
const (
	rowsInPage       = 40
	columnsInPage    = 24
	namespacesInPage = 200
	maxVerbs         = 24
	// maxListed bounds each list of a row or a cell.
	maxListed = 8
)

// Query chooses a page of the matrix.
type Query struct {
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
	Rows       []Row    `json:"rows"`
	Columns    []Column `json:"columns"`
	RowPage    Page     `json:"rowPage"`
	ColumnPage Page     `json:"columnPage"`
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

// Row is a subject, with the user who was asked about in its place.
type Row struct {
	Subject string   `json:"subject"`
	User    string   `json:"user"`
	Groups  []string `json:"groups"`
	// Elsewhere are some of the other namespaces in which the policy grants the subject something.
	Elsewhere []string `json:"elsewhere,omitempty"`
	// Cells has an entry for each verb of each column.
	Cells [][]Cell `json:"cells"`
}

// Column is a resource or a path. Its Check has no verb.
type Column struct {
	decisionlog.Check
	Name     string   `json:"name"`
	Verbs    []string `json:"verbs"`
	question attributes.Attributes
}

// Of returns one page. It fails only if ctx ends.
func Of(ctx context.Context, t *access.Table, q Query) (*Matrix, error) {
	t = t.In(q.Namespace)
	namespaces := t.Namespaces()
	first, _ := slices.BinarySearch(namespaces, q.Namespace)
	m := &Matrix{Rows: []Row{}, Other: access.Other, Hint: hint.UnnamedNamespace(namespaces, q.Namespace), Revision: t.Revision}
	m.Namespaces, _ = pageOf(namespaces, min(first, len(namespaces)-namespacesInPage), namespacesInPage)
	if len(t.HeldTeams()) > 0 {
		m.Incomplete = append(m.Incomplete, "The team's folder has an error. Rows and columns are its last good version's, and a cell shows only what its newer files allow too.")
	} else if len(t.InForce()) > 1 {
		m.Incomplete = append(m.Incomplete, "A reload has failed. Rows and columns are the last good policy's, and a cell shows only what the newer files allow too.")
	}
	for _, name := range access.OpaqueEngines(t.InForce()...) {
		engine := access.DescribeEngine(name)
		m.Incomplete = append(m.Incomplete, strings.ToUpper(engine[:1])+engine[1:]+" may allow more, or deny some of this.")
	}
	var columns []Column
	if q.Resource != "" {
		columns = columnsLike(t, q)
	}
	var subjects []namedSubject
	subjects, m.RowPage = pageOf(subjectsFor(t, q, columns), q.FirstRow, rowsInPage)
	if q.Resource == "" {
		columns = columnsOf(t, q, rulesHeldBy(t, subjects, q.Namespace))
	}
	m.Columns, m.ColumnPage = pageOf(columns, q.FirstColumn, columnsInPage)

	for _, subject := range subjects {
		member := subject.Member()
		row := Row{subject.name, member.Name, member.Groups, namespacesBeside(t, subject.Subject, q.Namespace), make([][]Cell, len(m.Columns))}
		for j, column := range m.Columns {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			a := column.question
			a.User = member
			t.Occasion.Stamp(&a)
			for _, a.Verb = range column.Verbs {
				row.Cells[j] = append(row.Cells[j], cellOf(t, &a, subject.Subject))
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
