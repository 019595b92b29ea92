package matrix_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/tables"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/matrix"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/trial"
)

func TestMatrixAgreesWithThePipeline(t *testing.T) {
	t.Parallel()
	seen := map[matrix.Access]int{}
	for seed := range uint64(25) {
		d := world.NewDice(seed)
		text := d.WithGrants(d.Policy(), seed%2 == 0)
		if seed%4 > 1 {
			text = d.WithTeam(text)
		}
		policy := tables.OfWorld(t, text)
		decider := trial.New(policy)
		for _, namespace := range append(testkit.Must(matrix.Of(t.Context(), policy, matrix.Query{})).Namespaces, "") {
			m := testkit.Must(matrix.Of(t.Context(), policy, matrix.Query{Namespace: namespace}))
			for _, row := range m.Rows {
				user := attributes.User{Name: row.User, Groups: row.Groups}
				for i, column := range m.Columns {
					for j, cell := range row.Cells[i] {
						a := column.Attributes(user)
						if a.Verb = column.Verbs[j]; cell.Sample != (decisionlog.Check{}) {
							a = cell.Sample.Attributes(user)
						}
						allowed := decider.Checks(t.Context(), user, []attributes.Attributes{a}, 1).Allowed()
						shown := cell.Access == matrix.Allowed || cell.Access == matrix.Named
						if seen[cell.Access]++; cell.Access != matrix.Conditional && cell.Access != matrix.OnTerms && shown != allowed ||
							cell.Access == matrix.OnTerms && cell.Terms == "" {
							t.Fatalf("seed %d: %s, %s: the matrix says %q, and allowed = %t", seed, row.Subject, access.Describe(&a), cell.Access, allowed)
						}
					}
				}
			}
		}
	}
	if seen[matrix.Allowed] == 0 || seen[matrix.Denied] == 0 || seen[matrix.Named] == 0 || seen[matrix.OnTerms] == 0 {
		t.Errorf("the seeds gave only %v", seen)
	}
}

func TestMatrixTellsKindsOfAccessApart(t *testing.T) {
	deny := func(name, rule, more string) string {
		return fmt.Sprintf("---\napiVersion: kube-extauthz.github.io/v1\nkind: DenyRule\nmetadata: {name: %s}\n"+
			"spec: {subjects: [{kind: User, name: writer}], rules: [{apiGroups: [''], resources: [pods], %s}], %s}\n", name, rule, more)
	}
	policy := tables.Of(t, testkit.Bind("writer", "pods", "dev")+testkit.Bind("elsewhere", "pods", "prod")+
		testkit.ClusterRole("pods", "{apiGroups: [''], resources: [pods], verbs: [get, create, update, delete]}, "+
			"{apiGroups: [''], resources: [pods], resourceNames: [web], verbs: [patch]}")+
		deny("always", "verbs: [create, list]", "")+deny("one", "verbs: [delete], resourceNames: [db]", "")+
		deny("sometimes", "verbs: [update]", `condition: '"team" in request.extra'`))
	m := testkit.Must(matrix.Of(t.Context(), policy, matrix.Query{Namespace: "dev", Resource: "POD"}))
	if len(m.Rows) != 1 || m.Columns[0].Name != "pods" {
		t.Fatalf("want only writer, and pods first, got %+v", m)
	}
	want := map[string]matrix.Access{
		"get": matrix.Allowed, "create": matrix.Denied, "update": matrix.Conditional,
		"patch": matrix.Conditional, "delete": matrix.Named,
	}
	for i, verb := range m.Columns[0].Verbs {
		if got := m.Rows[0].Cells[0][i].Access; got != want[verb] {
			t.Errorf("%s: got %q, want %q", verb, got, want[verb])
		}
	}
}

func manyBindings(t testing.TB, count int) *access.Table {
	var manifests strings.Builder
	for i := range count {
		manifests.WriteString(testkit.Bind(fmt.Sprintf("user-%06d", i), "edit", []string{"", fmt.Sprintf("team-%06d", i)}[i%2]))
	}
	return tables.Of(t, manifests.String())
}

func TestMatrixComesInPages(t *testing.T) {
	policy := manyBindings(t, 600)
	var subjects []string
	for len(subjects) < 300 {
		m := testkit.Must(matrix.Of(t.Context(), policy, matrix.Query{FirstRow: len(subjects), FirstColumn: -1}))
		if len(m.Rows) > m.RowPage.Size || m.RowPage.Total != 300 || len(m.Columns) >= m.ColumnPage.Total || len(m.Namespaces) >= 300 {
			t.Fatalf("%d rows of %+v, %d columns of %+v, %d namespaces", len(m.Rows), m.RowPage, len(m.Columns), m.ColumnPage, len(m.Namespaces))
		}
		for _, row := range m.Rows {
			subjects = append(subjects, row.Subject)
		}
	}
	if !slices.IsSorted(subjects) || len(slices.Compact(subjects)) != 300 {
		t.Errorf("the pages overlap: %q", subjects)
	}
	m := testkit.Must(matrix.Of(t.Context(), policy, matrix.Query{Namespace: "team-000599", Subject: "000599"}))
	if len(m.Rows) != 1 || !slices.Contains(m.Namespaces, "team-000599") {
		t.Errorf("the last namespace has %d rows, among the namespaces %q", len(m.Rows), m.Namespaces)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	if _, err := matrix.Of(ended, policy, matrix.Query{}); !errors.Is(err, context.Canceled) {
		t.Errorf("with an ended context: %v", err)
	}
}

func BenchmarkMatrixOf100000Bindings(b *testing.B) {
	policy := manyBindings(b, 100_000)
	for b.Loop() {
		testkit.Must(matrix.Of(b.Context(), policy, matrix.Query{Namespace: "team-000001"}))
	}
}
