// Package whocan lists the subjects that may do something.
package whocan

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
)

// Audience is who may do something. No deny rule takes a privileged group's members.
type Audience = access.Listing[access.Holder]

// List answers for a question without a user.
func List(t *access.Table, a attributes.Attributes) Audience {
	t = t.In(a.Namespace)
	t.Occasion.Stamp(&a)
	audience := Audience{Allowed: []access.Holder{}, Incomplete: t.Caveats("others, or deny these")}
	var exceptions [][]access.Subject
	for _, d := range t.Reaching(&a) {
		denial := d.Denial(&a)
		audience.Denied, exceptions = append(audience.Denied, denial), append(exceptions, d.Except)
		if denial.Condition != "" {
			audience.Incomplete = append(audience.Incomplete, denial.Source.Object+" denies some of these when its condition holds")
		}
	}
	// A subject that is refused may still have members whom a deny rule excepts, or whom the newer files allow.
	narrower, all := access.Combine(exceptions)
	if !all {
		audience.Incomplete = append(audience.Incomplete, "the deny rules have too many exceptions to try them all together")
	}
	for _, newer := range t.InForce()[1:] {
		also := List(newer.On(t.Occasion), a)
		for _, holder := range slices.Concat(also.Allowed, also.Partial) {
			if !t.IsPrivileged(new(holder.Member())) {
				narrower = append(narrower, holder.Subject)
			}
		}
	}

	l := lister{t, &audience, map[line]bool{}}
	for row := range t.RowsNear(&a) {
		for _, subject := range row.SubjectsFor(&a) {
			l.add(row, subject, narrower, a)
		}
	}
	for _, list := range [][]access.Holder{audience.Allowed, audience.Partial, audience.Inactive} {
		slices.SortStableFunc(list, func(a, b access.Holder) int { return strings.Compare(a.Name, b.Name) })
	}
	return audience
}

type lister struct {
	table    *access.Table
	audience *Audience
	listed   map[line]bool
}

type line struct {
	subject, condition string
	source             engines.Source
}

// add lists the subject as far as it is allowed, and then those of its members who are allowed more.
func (l *lister) add(row *access.Row, subject access.Subject, narrower []access.Subject, a attributes.Attributes) {
	a.User.Name = subject.User
	if !row.CoversSome(a) {
		return
	}
	extentFor := func(user *attributes.User) (access.Extent, bool) {
		a.User = *user
		return l.table.ExtentOf(row, &a)
	}
	list := func(subject access.Subject) (whole bool) {
		extent, ok := extentFor(new(subject.Member()))
		holder := row.Holder(subject, extent.Only)
		if key := (line{holder.Name, holder.Condition, row.Source}); ok && !l.listed[key] {
			l.listed[key] = true
			l.audience.Add(holder, &extent)
		}
		return ok && !extent.Partial
	}
	if list(subject) || len(narrower) < 2 {
		return
	}
	plain, _ := extentFor(new(subject.Member()))
	for _, wantWhole := range []bool{true, false} {
		for _, some := range subject.Narrowest(narrower, func(user *attributes.User) bool {
			extent, ok := extentFor(user)
			return ok && (plain.Spared == access.No || extent.Only != plain.Only) && (!wantWhole || !extent.Partial)
		}) {
			list(some)
		}
	}
}
