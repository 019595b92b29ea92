package openapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// maxChecks is what one route may require.
const maxChecks = 100

// route is public if it has no needs.
type route struct {
	name, method, path string
	needs              []*need
}

func (r *route) checks() (distinct []check) {
	for _, n := range r.needs {
		if !slices.Contains(distinct, n.check) {
			distinct = append(distinct, n.check)
		}
	}
	return distinct
}

func (r *route) scopes() (all []string) {
	for _, n := range r.needs {
		all = append(all, n.of.scopes...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (o *operation) fullPath() path { return slices.Concat(o.base, o.path) }

func (o *operation) String() string { return o.method + " " + strconv.Quote(o.template) }

func compareOperations(a, b operation) int {
	return cmp.Or(a.fullPath().compare(b.fullPath()), cmp.Compare(slices.Index(methods, a.method), slices.Index(methods, b.method)))
}

// routesFor gives one route to operations that it cannot tell apart, with the checks of them all.
func routesFor(operations []operation, names namer) (routes []route, needs []*need) {
	slices.SortStableFunc(operations, compareOperations)
	closeCustomMethods(operations)
	used := uniqueNames{}
	for len(operations) > 0 {
		first, count := &operations[0], 1
		for count < len(operations) && compareOperations(*first, operations[count]) == 0 {
			operations[count].at.Warnf("the operation on line %d matches the same requests, so their route needs the grants of both", first.at.Position().Line)
			count++
		}
		pattern := first.fullPath().pattern()
		r := route{name: used.take(first.routeName()), method: first.method, path: "/" + strings.Join(pattern, "/") + first.path.method()}
		for _, o := range operations[:count] {
			if o.public && o.mayBePublic(operations[count:]) {
				continue
			}
			r.needs = append(r.needs, &need{names.check(&o, pattern), &o})
		}
		if needs = append(needs, r.needs...); len(r.needs) > maxChecks {
			first.at.Errorf("its route would take more than %d checks", maxChecks)
		}
		routes, operations = append(routes, r), operations[count:]
	}
	return routes, needs
}

// closeCustomMethods keeps a custom method from being public, and the operation on the bare path beside it.
// Released versions did, and importing again must open nothing to anonymous callers. The operations are sorted.
func closeCustomMethods(operations []operation) {
	var withCustom []string
	for i := range operations {
		o := &operations[i]
		if i > 0 && o.fullPath().compareSegments(operations[i-1].fullPath()) != 0 {
			withCustom = nil
		}
		o.nearCustom = slices.Contains(withCustom, o.method)
		if o.path.method() != "" && !o.nearCustom {
			withCustom, o.nearCustom = append(withCustom, o.method), true
		}
	}
}

// mayBePublic tells whether a route would open this operation only. Earlier routes keep their requests anyway.
func (o *operation) mayBePublic(later []operation) bool {
	if o.nearCustom {
		o.at.Warnf("this operation is public, but its route is not, since it is a custom method or shares its path with one: review it, and write public: true by hand")
		return false
	}
	p := o.fullPath()
	contested := slices.ContainsFunc(later, func(other operation) bool {
		sameMethod := other.method == o.method || o.method == "GET" && other.method == "HEAD"
		return !other.public && sameMethod && p.yieldsTo(other.fullPath())
	})
	if o.widened || contested {
		o.at.Warnf("this operation is public, but its route is not: it would open other requests too")
	}
	return !o.widened && !contested
}

func (o *operation) routeName() string {
	name := o.id
	if name == "" {
		name = strings.ToLower(o.method)
		for _, s := range o.path {
			name += "-" + s.text + s.method
		}
	}
	return escape(strings.ReplaceAll(name, " ", "-"))
}
