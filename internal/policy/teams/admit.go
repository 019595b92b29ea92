package teams

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

// Admission is what counts of some folders and a cluster's objects. It does not change.
type Admission struct {
	*Directory
	// Served has each team's last whole folder. Newest has the newest good version of each file, and differs only for the Held teams.
	Served, Newest *Version
	Held           []string
	// Others are the problems of the cluster's objects that are no team's.
	Others problem.List
	// Digest covers the folders that are served, and Loaded counts their objects.
	Digest [sha256.Size]byte
	Loaded int

	platform *Platform
	folders  []*Folder
	objects  []*cluster.Object
	// routes are the platform's, with those of its root namespace.
	routes   *routes.Group
	tenants  map[string]*tenant
	statuses []Status
	// closing has the team of each closure, which may be none.
	closing []string
	// seen is by UID.
	seen map[string]*seenObject
}

// All returns how each team stands, by name. a may be nil.
func (a *Admission) All() []Status {
	if a == nil {
		return nil
	}
	return a.statuses
}

// Closes tells whether any of a team's namespaces or hosts are closed, as one bad object in a cluster can make them. The empty name is for what is no team's.
func (a *Admission) Closes(team string) bool { return slices.Contains(a.closing, team) }

// Admit takes each last good version from the Admission that is being served. It takes over the work
// of that and the others where it still holds. Any of them may be nil.
func Admit(platform *Platform, folders []*Folder, own []*cluster.Object, served *Admission, others ...*Admission) *Admission {
	if served == nil {
		served = new(Admission)
	} else if served.platform.Revision == platform.Revision && served.platform.RBAC == platform.RBAC &&
		slices.Equal(served.platform.Maps, platform.Maps) && slices.Equal(served.platform.Teams, platform.Teams) &&
		slices.Equal(served.folders, folders) && slices.Equal(served.objects, own) {
		return served
	}
	a := &Admission{platform: platform, folders: folders, objects: own, tenants: map[string]*tenant{}, seen: map[string]*seenObject{}}
	c := newClusterAdmission(a, served.seen)
	c.admitTeams()
	c.admitRootMaps()

	byName := map[string]*Folder{}
	for _, folder := range folders {
		byName[folder.Name] = folder
	}
	for _, team := range a.teams {
		t := a.earlierTenant(team, byName[team.Name], served, others)
		switch {
		case c.closedTeams[team]:
			t = &tenant{team: team, state: Closed, served: new(content), newest: new(content)}
		case t == nil:
			t = a.admitFolder(team, byName[team.Name], served.tenants[team.Name])
		}
		a.tenants[team.Name] = t
	}
	c.admitObjects()
	a.assemble(c)
	a.report(c)
	return a
}

// earlierTenant returns nil unless the same folder has been held to the same policy.
func (a *Admission) earlierTenant(team *objects.Team, folder *Folder, served *Admission, others []*Admission) *tenant {
	for _, earlier := range append([]*Admission{served}, others...) {
		if earlier == nil {
			continue
		}
		// What becomes of a folder with errors depends on what was served before.
		if t := earlier.tenants[team.Name]; t != nil && t.team == team && t.folder == folder && (t.state == Whole || earlier == served) &&
			earlier.platform.Revision == a.platform.Revision && earlier.platform.RBAC == a.platform.RBAC && slices.Equal(earlier.routes.Maps(), a.routes.Maps()) {
			return t
		}
	}
	return nil
}

func (a *Admission) assemble(c *clusterAdmission) {
	digest := sha256.New()
	for _, team := range a.teams {
		t := a.tenants[team.Name]
		if t.state == Held && t.newest != t.served {
			a.Held = append(a.Held, team.Name)
		}
		_, _ = fmt.Fprintln(digest, team.Name, t.state == Closed, len(t.whole))
		for _, part := range t.whole {
			digest.Write(part.Digest[:])
			a.Loaded += part.Loaded
		}
	}
	digest.Sum(a.Digest[:0])
	a.Served = a.version(c, func(t *tenant) *content { return t.served })
	if a.Newest = a.Served; len(a.Held) > 0 {
		a.Newest = a.version(c, func(t *tenant) *content { return t.newest })
	}
}

func (a *Admission) version(c *clusterAdmission, pick func(*tenant) *content) *Version {
	v := new(Version)
	v.add(&c.policy)
	var groups []*routes.Group
	for _, team := range a.teams {
		t, group := a.tenants[team.Name], a.routes.For(&team.Owner)
		groups = append(groups, group)
		if t.state == Closed {
			group.Closed = closedRoutes(team.Name)
			v.DenyRules = append(v.DenyRules, a.closure("team "+team.Name, team.Name, append([]string{group.Closed}, team.Namespaces...)))
			continue
		}
		v.add(&pick(t).Policy)
		for _, m := range pick(t).maps {
			group.Add(m)
		}
		for _, m := range c.maps[team] {
			group.Add(group.Check(m, new(problem.List)))
		}
		if c.lacksMap[team] {
			group.Closed = closedRoutes(team.Name)
		}
	}
	v.Routes = routes.Join(a.routes, groups)
	return v
}

// closedRoutes is a namespace that no team can own.
func closedRoutes(team string) string { return "(" + cmp.Or(team, "platform") + ")" }

// closure stands in for the deny rules that may be missing. Without namespaces it is for every request.
func (a *Admission) closure(what, team string, namespaces []string) *deny.Rule {
	a.closing = append(a.closing, team)
	all := []string{"*"}
	rule := &deny.Rule{
		Name: "(" + what + " is closed)", Team: team, Namespaces: namespaces, Confined: len(namespaces) > 0,
		Message: "closed until an error in the policy is mended", AnySubject: true,
		Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: attributes.AllAuthenticated}, {Kind: rbacv1.GroupKind, Name: attributes.AllUnauthenticated}},
		Rules:    []rbacv1.PolicyRule{{Verbs: all, APIGroups: all, Resources: all}}, ExceptSubjects: a.platform.Privileged,
	}
	if !rule.Confined {
		rule.Rules = append(rule.Rules, rbacv1.PolicyRule{Verbs: all, NonResourceURLs: all})
	}
	return rule
}

func (a *Admission) report(c *clusterAdmission) {
	for _, team := range a.teams {
		t := a.tenants[team.Name]
		a.statuses = append(a.statuses, Status{team.Name, team, t.folder, t.state, slices.Concat(t.problems.Sorted(), c.problems[team.Name])})
	}
	for _, folder := range a.folders {
		if a.byName[folder.Name] != nil || len(folder.Parts) == 0 {
			continue
		}
		fault := "no Team has this folder's name, so nothing in it counts: add the Team to --policy, or rename the folder"
		if file := folder.Parts[0]; file.Path == folder.Path && file.Digest != [sha256.Size]byte{} {
			if file.Loaded == 0 && !hasError(file.Problems) {
				continue
			}
			fault = "this file is in no team's folder, so nothing in it counts: move it into one"
		}
		status := Status{Name: folder.Name, Folder: folder, State: Unknown}
		status.Problems.Errorf(problem.Position{File: folder.Path}, "%s", fault)
		a.statuses = append(a.statuses, status)
	}
	for _, status := range a.statuses {
		for i := range status.Problems {
			status.Problems[i].Team = status.Name
		}
	}
	slices.SortFunc(a.statuses, func(a, b Status) int { return strings.Compare(a.Name, b.Name) })
	a.Others = c.problems[""]
}
