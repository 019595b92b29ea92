// Package wherecan lists the namespaces in which a user may do something.
package wherecan

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
)

// Reach is where a user may do something.
type Reach = access.Listing[Foothold]

// Foothold is a namespace or a pattern of them, with what allows the user there.
// "*" is all namespaces, and the empty one the cluster scope alone.
type Foothold struct {
	Namespace string `json:"namespace"`
	access.Holder
}

// List ignores the question's own namespace.
func List(t *access.Table, a attributes.Attributes) Reach {
	t.Occasion.Stamp(&a)
	reach := Reach{Allowed: []Foothold{}, Incomplete: t.Caveats("it elsewhere, or deny it here")}
	a.Namespace = access.Everywhere
	for _, table := range t.InForce() {
		for _, d := range table.DenyingSome(&a) {
			reach.Denied = d.Denial(&a).AddTo(reach.Denied)
		}
	}
	// Where a row is refused as a whole, it may hold at the cluster scope, or where the newer files allow it too.
	narrower := []string{""}
	for _, newer := range t.InForce()[1:] {
		also := List(newer.On(t.Occasion), a)
		for _, foothold := range slices.Concat(also.Allowed, also.Partial) {
			narrower = append(narrower, foothold.Namespace)
		}
	}

	type line struct {
		namespace, condition string
		source               engines.Source
	}
	listed := map[line]bool{}
	add := func(h access.Held, namespace string) bool {
		a.Namespace = access.SamplePattern(namespace)
		extent, ok := t.ExtentOf(h.Row, &a)
		// Beside other namespaces, a Grant's "*" covers no request that has none.
		if namespace == access.Everywhere && h.Grant != nil && !h.Grant.ClusterWide() {
			extent.Only = strings.TrimSuffix("in one namespace at a time, "+extent.Only, ", ")
		}
		if key := (line{namespace, extent.Only, h.Source}); ok && !listed[key] {
			listed[key] = true
			reach.Add(Foothold{namespace, h.Holder(h.Subject(), extent.Only)}, &extent)
		}
		return ok
	}
	for _, h := range t.HeldBy(&a.User) {
		refused := false
		for _, namespace := range h.Namespaces {
			refused = !add(h, namespace) || refused
		}
		for i := 0; refused && i < len(narrower); i++ {
			add(h, narrower[i])
		}
	}
	slices.SortStableFunc(reach.Allowed, func(a, b Foothold) int { return access.CompareNamespaces(a.Namespace, b.Namespace) })
	return reach
}
