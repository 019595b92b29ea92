package teams

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/budget"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

// maxObjects is for one kind in one namespace other than the root.
const maxObjects = 1000

// seenObject is a cluster's object as it was read for its owner.
type seenObject struct {
	object *cluster.Object
	origin manifest.Origin
	part   *Part
	// good is its last version without errors, or nil.
	good *seenObject
}

// clusterAdmission looks at each object by itself: a bad one holds up no other.
type clusterAdmission struct {
	*Admission
	earlier map[string]*seenObject

	// policy has no object of a folder.
	policy Policy
	maps   map[*objects.Team][]*routes.Map
	// closedTeams have an error themselves, and lacksMap a RouteMap with one. Neither has a good version.
	closedTeams, lacksMap map[*objects.Team]bool
	// problems are by team.
	problems  map[string]problem.List
	confiners map[*objects.Team]*confiner
}

func newClusterAdmission(a *Admission, earlier map[string]*seenObject) *clusterAdmission {
	return &clusterAdmission{
		Admission: a, earlier: earlier, maps: map[*objects.Team][]*routes.Map{}, closedTeams: map[*objects.Team]bool{},
		lacksMap: map[*objects.Team]bool{}, problems: map[string]problem.List{}, confiners: map[*objects.Team]*confiner{},
	}
}

// read parses only what has changed. The caller sets good, if the object is.
func (c *clusterAdmission) read(object *cluster.Object, origin manifest.Origin) *seenObject {
	again := func(object *cluster.Object, earlier *seenObject) *seenObject {
		if earlier != nil && earlier.object == object && earlier.origin == origin {
			return &seenObject{object: object, origin: origin, part: earlier.part}
		}
		return &seenObject{object: object, origin: origin, part: c.platform.Parse(object, origin)}
	}
	earlier := c.earlier[object.UID]
	seen := again(object, earlier)
	if earlier != nil && earlier.good != nil {
		seen.good = again(earlier.good.object, earlier.good)
	}
	c.seen[object.UID] = seen
	return seen
}

// note reports an object's problems, and tells whether it is good. without says what comes of an error if it has no good version.
func (c *clusterAdmission) note(seen *seenObject, team string, found problem.List, without string) (good bool) {
	outcome := without
	if good = !hasError(found); good {
		seen.good = &seenObject{object: seen.object, origin: seen.origin, part: seen.part}
	} else if seen.good != nil {
		outcome = "its last good version stays in force"
	}
	name := seen.object.String()
	for _, p := range found {
		message := "the cluster's " + name + ": " + strings.TrimPrefix(p.Message, name+": ")
		if !p.Warning {
			message += " (" + outcome + ")"
		}
		c.problems[team] = append(c.problems[team], problem.Problem{Message: message, Warning: p.Warning})
	}
	return good
}

// admitTeams lets those that are in force and have not changed keep what they have.
func (c *clusterAdmission) admitTeams() {
	c.Directory = NewDirectory(c.platform.Teams, c.platform.RootNamespace, new(problem.List))
	var changed []*seenObject
	for _, object := range c.objects {
		if object.Kind != "Team" {
			continue
		}
		if seen := c.read(object, manifest.Origin{Platform: true}); seen.good != nil && seen.good.object == object {
			c.admitTeam(seen)
		} else {
			changed = append(changed, seen)
		}
	}
	// An edit to one that is in force must not let another, which waits for its namespaces, take them.
	var inForce []*objects.Team
	for _, seen := range changed {
		if seen.good != nil {
			inForce = append(inForce, seen.good.part.Teams...)
		}
	}
	var takers []*seenObject
	for _, seen := range changed {
		if takesFrom(inForce, seen.part.Teams) {
			takers = append(takers, seen)
		} else {
			c.admitTeam(seen)
		}
	}
	for _, seen := range takers {
		c.admitTeam(seen)
	}
	// The order must not depend on what came before, since replicas must agree on a revision.
	slices.SortFunc(c.teams, func(a, b *objects.Team) int { return strings.Compare(a.Name, b.Name) })
}

// takesFrom tells whether one of the claims overlaps a Team of another name.
func takesFrom(inForce, claims []*objects.Team) bool {
	return len(inForce) > 0 && slices.ContainsFunc(claims, func(claim *objects.Team) bool {
		others := slices.DeleteFunc(slices.Clone(inForce), func(team *objects.Team) bool { return team.Name == claim.Name })
		return NewDirectory(others, "", new(problem.List)).withoutOverlaps(claim, new(problem.List)) != claim
	})
}

func (c *clusterAdmission) admitTeam(seen *seenObject) {
	name, found := seen.object.Name, slices.Clone(seen.part.Problems)
	if own := c.byName[name]; own != nil {
		found.Warnf(problem.Position{}, "the one at %s hides it, so changes to it have no effect here", objects.PositionOf(own.Source()))
		c.note(seen, name, found[len(found)-1:], "")
		seen.good = nil
		return
	}
	team := &objects.Team{Owner: routes.Owner{Name: name}}
	if len(seen.part.Teams) > 0 {
		team = c.withoutOverlaps(seen.part.Teams[0], &found)
	}
	if seen.good != nil && hasError(found) && c.withoutOverlaps(seen.good.part.Teams[0], new(problem.List)) != seen.good.part.Teams[0] {
		seen.good = nil
	}
	if c.note(seen, name, found, "its namespaces and hosts are closed"); seen.good != nil {
		team = seen.good.part.Teams[0]
	} else {
		c.closedTeams[team] = true
	}
	c.add(team)
}

func (c *clusterAdmission) isRoot(object *cluster.Object) bool {
	return object.Namespace != "" && object.Namespace == c.platform.RootNamespace
}

func (c *clusterAdmission) admitRootMaps() {
	c.routes = routes.NewGroup()
	for _, m := range c.platform.Maps {
		c.routes.Add(m)
	}
	for _, object := range c.objects {
		if object.Kind == "RouteMap" && c.isRoot(object) && c.admitMap(c.read(object, manifest.Origin{Platform: true}), c.routes) == nil {
			c.routes.Closed = closedRoutes("")
		}
	}
	if c.routes.Closed != "" {
		c.policy.DenyRules = append(c.policy.DenyRules, c.closure("a route map", "", []string{c.routes.Closed}))
	}
}

// admitMap adds the map to the group, or its last good version. It returns nil if neither fits.
func (c *clusterAdmission) admitMap(seen *seenObject, group *routes.Group) (m *routes.Map) {
	found := slices.Clone(seen.part.Problems)
	if !hasError(found) {
		group.Check(seen.part.Maps[0], &found)
	}
	if seen.good != nil && hasError(found) && (hasError(seen.good.part.Problems) || group.Check(seen.good.part.Maps[0], new(problem.List)) == nil) {
		seen.good = nil
	}
	if c.note(seen, seen.origin.Team, found, "hosts that no other map has are closed"); seen.good != nil {
		m = group.Check(seen.good.part.Maps[0], new(problem.List))
		group.Add(m)
	}
	return m
}

// admitObjects is for all but Teams and the root namespace's RouteMaps.
func (c *clusterAdmission) admitObjects() {
	counts, spent := map[objectName]int{}, map[string]int64{}
	for _, kind := range []string{"RouteMap", "DenyRule", "Grant"} {
		for _, object := range c.objects {
			if object.Kind != kind || kind == "RouteMap" && c.isRoot(object) {
				continue
			}
			origin := manifest.Origin{Platform: c.isRoot(object)}
			if !origin.Platform {
				origin.Team = c.Owner(object.Namespace)
				counts[objectName{object.Namespace, kind}]++
			}
			payer := cmp.Or(origin.Team, "namespace "+object.Namespace)
			switch count := counts[objectName{object.Namespace, kind}]; {
			case count == maxObjects+1:
				c.refuseExcess(&seenObject{object: object, origin: origin})
			case count > maxObjects:
			case kind == "RouteMap" && spent[payer] > budget.ReadingLimit:
				c.note(&seenObject{object: object}, origin.Team, problem.List{{Message: "the older maps take too much work to read: make them smaller"}}, "it has no effect")
			default:
				seen := c.read(object, origin)
				spent[payer] += seen.part.Cost
				c.admitObject(seen)
			}
		}
	}
	for _, team := range c.teams {
		if c.lacksMap[team] {
			c.policy.DenyRules = append(c.policy.DenyRules, c.closure("a route map of team "+team.Name, team.Name, []string{closedRoutes(team.Name)}))
		}
	}
}

func (c *clusterAdmission) refuseExcess(seen *seenObject) {
	var found problem.List
	found.Errorf(problem.Position{}, "a namespace may have %d of this kind: remove some", maxObjects)
	outcome := "this and newer ones do not count"
	if seen.object.Kind == "DenyRule" {
		outcome = "the namespace is closed"
		c.close(seen, []string{seen.object.Namespace})
	}
	c.note(seen, seen.origin.Team, found, outcome)
}

func (c *clusterAdmission) admitObject(seen *seenObject) {
	team := c.byName[seen.origin.Team]
	switch {
	case seen.object.Kind == "DenyRule":
		c.admitDenyRule(seen, team)
	case seen.object.Kind == "Grant":
		c.admitGrant(seen, team)
	case team == nil:
		seen.good = nil
		c.note(seen, "", problem.List{{Message: "no Team owns its namespace, so it may use no host"}}, "it has no effect")
	default:
		if m := c.admitMap(seen, c.confinerOf(team).routes); m != nil {
			c.maps[team] = append(c.maps[team], m)
		} else {
			c.lacksMap[team] = true
		}
	}
}

// confinerOf has the maps of the team's folder.
func (c *clusterAdmission) confinerOf(team *objects.Team) *confiner {
	if c.confiners[team] == nil {
		c.confiners[team] = newConfiner(team, c.platform, c.routes)
		for _, m := range c.tenants[team.Name].served.maps {
			c.confiners[team].routes.Add(m)
		}
	}
	return c.confiners[team]
}

// admitGrant keeps no earlier version, which might grant what the edit was meant to take away.
func (c *clusterAdmission) admitGrant(seen *seenObject, team *objects.Team) {
	found := slices.Clone(seen.part.Problems)
	switch {
	case hasError(found):
	case seen.origin.Platform:
		if g := seen.part.Grants[0]; g.ClusterRole != "" {
			c.platform.RBAC.resolve(g.Source, "", clusterRole(g.ClusterRole), &found)
		}
	// Kubernetes makes no escalation check on a CRD, so whoever may write a Grant could give anything.
	case team == nil:
		found.Errorf(problem.Position{}, "no Team owns its namespace: add a Team with a maxRole, or put the Grant in --policy-root-namespace")
	case team.MaxRole == "":
		found.Errorf(problem.Position{}, "a Grant in a cluster counts only under a Team with a maxRole: give one to Team %s", team.Name)
	default:
		confiner := c.confinerOf(team)
		confiner.problems = &found
		confiner.grant(seen.part.Grants[0])
	}
	if c.note(seen, seen.origin.Team, found, "it grants nothing") {
		c.policy.Grants = append(c.policy.Grants, seen.part.Grants...)
	}
	seen.good = nil
}

var plainNamespace = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*\*?$`)

func (c *clusterAdmission) admitDenyRule(seen *seenObject, team *objects.Team) {
	found, maps := slices.Clone(seen.part.Problems), c.routes.Maps()
	if team != nil {
		maps = append(maps, c.confinerOf(team).routes.Maps()...)
	}
	c.platform.CheckSlips(seen.part.Written, maps, &found)
	namespaces, outcome := []string{seen.object.Namespace}, "the namespaces that it may be for are closed"
	if seen.origin.Platform {
		namespaces = nil
		for _, rule := range seen.part.DenyRules {
			if !slices.ContainsFunc(rule.Namespaces, func(text string) bool { return !plainNamespace.MatchString(text) }) {
				namespaces = rule.Namespaces
			}
		}
	}
	good := c.note(seen, seen.origin.Team, found, outcome)
	if seen.good == nil {
		c.close(seen, namespaces)
		return
	}
	c.policy.DenyRules = append(c.policy.DenyRules, seen.good.part.DenyRules...)
	// A rule with only a slip in it denies what the rest of it says.
	if !good && !hasError(seen.part.Problems) && seen.good.object != seen.object {
		c.policy.DenyRules = append(c.policy.DenyRules, seen.part.DenyRules...)
	}
}

func (c *clusterAdmission) close(seen *seenObject, namespaces []string) {
	rule := c.closure("what "+seen.object.String()+" is for", seen.origin.Team, namespaces)
	rule.Confined = !seen.origin.Platform
	c.policy.DenyRules = append(c.policy.DenyRules, rule)
}
