package unused

import (
	"context"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/impersonate"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
)

// maxRemembered bounds the sets that only save work.
const maxRemembered = 100_000

// unseen keeps what a request may have needed beyond the checks that its line shows.
type unseen struct {
	*marks
	// writers are the subjects that wrote to a cluster, and reviewers the calls to our review API so far.
	writers   map[writer]bool
	reviewers map[[2]string]bool
	// deciders are the objects that allowed a request which cannot be asked again.
	deciders map[string]bool
}

func newUnseen(m *marks) *unseen {
	return &unseen{m, map[writer]bool{}, map[[2]string]bool{}, map[string]bool{}}
}

// ask marks what allows a question, and tells whether anything does.
func (u *unseen) ask(ctx context.Context, a attributes.Attributes, line *decisionlog.Line) bool {
	u.Occasion.OrThatOf(line).Stamp(&a)
	allowed := u.Ask(&a) != access.No
	if allowed {
		u.need(ctx, &a, authzconfig.TypeRBAC)
	}
	return allowed && len(u.found) > 0
}

// inCluster is for an allowed request to an API server, which records only the first question that it asks.
func (u *unseen) inCluster(ctx context.Context, line *decisionlog.Line) {
	if asked := line.Cluster.Asked; asked != nil {
		u.ask(ctx, *asked, line)
	}
	if line.Impersonator != nil {
		// The caller may have named the groups that the server would have added.
		for _, way := range impersonate.Ways(u.EmulatedVersion, line.Impersonator.User(), line.User()) {
			for _, a := range way.Checks() {
				a.User = way.Caller
				u.ask(ctx, a, line)
			}
		}
	}
	r, user := line.ResourceAttributes, line.User()
	switch {
	case r == nil || r.Verb == "list" || r.Verb == "watch" || u.IsPrivileged(&user):
	case r.Group == "authorization.k8s.io" || r.Group == "authentication.k8s.io": // A review is created, but writes nothing.
	case r.Verb != "get":
		u.wrote(ctx, line)
	case r.Subresource != "":
		// From Kubernetes 1.35, a GET that opens a stream into a pod needs "create" too.
		if plan, _ := decide.KubernetesPlan(line.Method, line.Path); len(plan.Checks) > 1 {
			plan.Checks[1].User = user
			u.ask(ctx, plan.Checks[1], line)
		}
	}
}

// heldBySubjects has a row once for each of its subjects that may take the user in.
func (u *unseen) heldBySubjects(user *attributes.User) (held []access.Held) {
	for subject := range policyrule.SubjectsOf(user) {
		held = slices.AppendSeq(held, u.Naming(subject))
	}
	return held
}

// reviewed keeps what may have let a caller ask our review API about others. The line has its name, but not its groups.
func (u *unseen) reviewed(line *decisionlog.Line) {
	key := [2]string{*line.Reviewer, line.Path}
	call, err := line.Call()
	if err != nil || !call.ResourceRequest || strings.HasPrefix(line.Review, "Self") || u.reviewers[key] {
		return
	}
	if len(u.reviewers) < maxRemembered {
		u.reviewers[key] = true
	}
	for _, row := range u.Rows() {
		for which, subject := range row.Subjects {
			if (subject.User == "" || subject.User == *line.Reviewer) && row.InNamespaceOf(&call) {
				u.keep(access.Held{Row: row, Which: which}, func(rule *rbacv1.PolicyRule) bool { return row.RuleAllows(rule, &call) })
			}
		}
	}
}

// cutShort is for an allowed request that cannot be asked again. The line names what allowed only one of its checks.
func (u *unseen) cutShort(line *decisionlog.Line) {
	users := []attributes.User{line.User()}
	if line.Impersonator != nil {
		users = append(users, line.Impersonator.User())
	}
	for _, user := range users {
		for _, h := range u.heldBySubjects(&user) {
			u.keepWhole(h)
		}
	}
	u.decidedBy(line.Source) // The line may have lost some groups.
}

// decidedBy keeps all of the object that a line names as having allowed it.
func (u *unseen) decidedBy(source *decisionlog.Source) {
	if source == nil || u.deciders[source.Object] {
		return
	}
	if len(u.deciders) < maxRemembered {
		u.deciders[source.Object] = true
	}
	for _, row := range u.Rows() {
		for which := 0; which < len(row.Subjects) && row.Source.Object == source.Object; which++ {
			u.keepWhole(access.Held{Row: row, Which: which})
		}
	}
}
