package decide

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
)

// Catalog reads a snapshot's teams and its table of access. It only proposes: an evaluation confirms all that a search lists.
type Catalog interface {
	// Mark marks a request as a proxy would, and returns the team whose routes serve its host, or nothing.
	Mark(r *attributes.Request) (team string)
	// TeamOwning returns the team among whose hosts an audience is, or nothing.
	TeamOwning(audience string) string

	// Objects adds those that the question's user may be allowed: in its namespace or, with anywhere, in each. A team keeps them to its own.
	Objects(a *attributes.Attributes, anywhere bool, team string, to *Leads)
	// Users adds those that may be allowed the question by their name alone.
	Users(a *attributes.Attributes, to *Leads)
	// Verbs adds those that the question's user may be allowed on its object.
	Verbs(a *attributes.Attributes, to *Leads)
	// HoldsForAll takes a question with no name or, with anywhere, no namespace. It tells whether the
	// answer to that is the answer for each object that it stands for, and else what is missing if it is left out.
	HoldsForAll(ctx context.Context, a *attributes.Attributes, anywhere bool) (bool, Gaps)
}

// Gaps are the reasons why a search may have missed something.
type Gaps uint8

// The gaps, in the order of their names.
const (
	GapCondition Gaps = 1 << iota
	GapDenyRule
	GapFailure
	GapGroup
	GapLimit
	GapPattern
	GapReload
	GapWebhook
)

// Names are what a caller is told. They name no part of the policy.
func (g Gaps) Names() (names []string) {
	for i, name := range [...]string{"condition", "denyRule", "failure", "group", "limit", "pattern", "reload", "webhook"} {
		if g&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Lead is a user, a verb or an object. Only an object has a Namespace, and one without a Name stands for all.
type Lead struct{ Namespace, Name string }

func (l Lead) compare(other Lead) int {
	return cmp.Or(strings.Compare(l.Namespace, other.Namespace), strings.Compare(l.Name, other.Name))
}

// maxLeads bounds one search. A Grant alone can give a thousand names in each of a thousand namespaces.
const maxLeads = 100_000

// Leads are what a search will try.
type Leads struct {
	Gaps Gaps
	all  []Lead
}

// Add returns false if there is no room for more.
func (l *Leads) Add(lead Lead) bool {
	if len(l.all) == maxLeads {
		l.Gaps |= GapLimit
		return false
	}
	l.all = append(l.all, lead)
	return true
}

// Page chooses a part of what a search finds.
type Page struct {
	// After is the last of the page before, or nil.
	After *Lead
	Limit int
}

// Found is one page of a search.
type Found struct {
	Results []Lead
	// More tells that another page has a result.
	More bool
	Gaps Gaps
	// Answer is for the log. Unless it is allowed, the search has failed.
	Answer *Answer
}

// SearchResources lists the objects for which the query is allowed: in its namespace or, with anywhere, in each.
func (s *Subject) SearchResources(ctx context.Context, query Query, anywhere bool, page Page) Found {
	catalog, space := s.inquiry.Catalog, new(Workspace)
	propose := func(leads *Leads) {
		if !query.Check.ResourceRequest {
			leads.Gaps |= GapPattern // Routes have patterns of paths.
		} else if anywhere || s.mayBeAskedIn(query.Check.Namespace) {
			catalog.Objects(s.question(query.Check), anywhere, s.team, leads)
		}
	}
	return s.search(ctx, decisionlog.AuthZENResourceSearch, query, page, propose, func(lead Lead) (bool, Gaps) {
		query.Check.Namespace, query.Check.Name = lead.Namespace, lead.Name
		if everywhere := anywhere && lead.Namespace == ""; everywhere || lead.Name == "" {
			if holds, gaps := catalog.HoldsForAll(s.inquiry.Decider.budgeted(ctx), s.question(query.Check), everywhere); !holds {
				return false, gaps
			}
		}
		return confirmed(s.evaluate(ctx, &query, space))
	})
}

// SearchActions lists the verbs with which the query is allowed.
func (s *Subject) SearchActions(ctx context.Context, query Query, page Page) Found {
	space := new(Workspace)
	propose := func(leads *Leads) {
		if !query.Check.ResourceRequest {
			leads.Gaps |= GapPattern // A route may take any method.
			for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
				leads.Add(Lead{Name: method})
			}
		} else if s.mayBeAskedIn(query.Check.Namespace) {
			s.inquiry.Catalog.Verbs(s.question(query.Check), leads)
		}
	}
	return s.search(ctx, decisionlog.AuthZENActionSearch, query, page, propose, func(lead Lead) (bool, Gaps) {
		query.Check.Verb = lead.Name
		return confirmed(s.evaluate(ctx, &query, space))
	})
}

// SearchUsers lists the users who are allowed the query without any group of their own.
func (r *Reviewer) SearchUsers(ctx context.Context, query Query, page Page) Found {
	caller, space := r.About(r.caller.User), new(Workspace)
	propose := func(leads *Leads) {
		checks := []attributes.Attributes{query.Check}
		if !query.Check.ResourceRequest {
			// A route's checks are the same for all users. One without any is public, or goes by more than the user.
			if checks = caller.Evaluate(ctx, &query).Plan.Checks; len(checks) == 0 {
				leads.Gaps |= GapGroup
			}
		}
		for _, check := range checks {
			r.inquiry.Catalog.Users(caller.question(check), leads)
		}
	}
	return caller.search(ctx, decisionlog.AuthZENSubjectSearch, query, page, propose, func(lead Lead) (bool, Gaps) {
		return confirmed(r.About(attributes.User{Name: lead.Name}).evaluate(ctx, &query, space))
	})
}

// SearchNothing answers a search for or about a type of subject that we do not have.
func (r *Reviewer) SearchNothing(ctx context.Context, review string, query Query) Found {
	return r.About(r.caller.User).search(ctx, review, query, Page{}, func(*Leads) {}, nil)
}

// question is the check as an evaluation would put it.
func (s *Subject) question(check attributes.Attributes) *attributes.Attributes {
	check.User, check.Time, check.ClientAddress = s.user, s.inquiry.Question.Time, s.address
	check.WithoutTeams = impersonate.NamesIdentity(check.Verb)
	return &check
}

func confirmed(a *Answer) (bool, Gaps) {
	switch {
	case a.Allowed():
		return true, 0
	case a.Err != nil:
		return false, GapFailure
	case a.Decision.Engine == deny.Name && a.Decision.Detail != "":
		return false, GapCondition // It may deny only for want of a property, which an evaluation could give.
	}
	return false, 0
}

// search has one answer, with no check: that something was listed does not mean that anyone needs it.
func (s *Subject) search(ctx context.Context, review string, query Query, page Page, propose func(*Leads), confirm func(Lead) (bool, Gaps)) (found Found) {
	found.Answer = s.run(review, nil, func(e *evaluation) {
		e.Plan.Values = query.facts()
		if err := checkIdentity(&s.user); err != nil {
			e.refuseCall(http.StatusBadRequest, err.Error())
			return
		}
		var leads Leads
		propose(&leads)
		found.Gaps = leads.Gaps
		for _, lead := range leads.after(page.After) {
			allowed, gaps := confirm(lead)
			found.Gaps |= gaps
			if e.Err = ctx.Err(); e.Err != nil {
				e.refuseCall(http.StatusServiceUnavailable, "the search did not end in time")
				return
			}
			if found.More = allowed && len(found.Results) == page.Limit; found.More {
				break
			}
			if allowed {
				found.Results = append(found.Results, lead)
			}
		}
		e.Status, e.Decision.Reason = http.StatusOK, fmt.Sprintf("the search listed %d", len(found.Results))
		if found.Gaps != 0 {
			e.explain("incomplete: " + strings.Join(found.Gaps.Names(), ", "))
		}
	})
	return found
}

// after returns the leads in order, each once.
func (l *Leads) after(last *Lead) []Lead {
	if last != nil {
		l.all = slices.DeleteFunc(l.all, func(lead Lead) bool { return lead.compare(*last) <= 0 })
	}
	slices.SortFunc(l.all, Lead.compare)
	return slices.Compact(l.all)
}

// facts are what the log keeps of a search.
func (q *Query) facts() map[string][]string {
	a, facts := &q.Check, map[string][]string{}
	path, _, _ := strings.Cut(a.Path, "?")
	for key, value := range map[string]string{
		"verb": a.Verb, "namespace": a.Namespace, "group": a.APIGroup, "resource": a.Resource, "subresource": a.Subresource, "name": a.Name,
		"host": q.Host, "path": path,
	} {
		if value != "" {
			facts[key] = []string{value}
		}
	}
	return facts
}
