package impersonate

import (
	"maps"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

const (
	// NodePrefix starts the user name of a node.
	NodePrefix = "system:node:"
	// NodesGroup is the group of every node.
	NodesGroup = "system:nodes"
	// Any is the name in a check that stands for several.
	Any = "*"

	mastersGroup = "system:masters"
	nodeNameKey  = "authentication.kubernetes.io/node-name"
	nodeKeysKey  = "authentication.kubernetes.io/associated-node-keys"
	// many is how many groups, or extras, Kubernetes first asks about all at once.
	many = 4
)

// Way is one set of permissions that is enough. Its checks have no User yet.
type Way struct {
	// Mode is empty for the old verb.
	Mode Mode
	// Caller is whom the checks are about, and User whom the request is then decided for.
	Caller, User attributes.User
	// Steps must all pass, in order.
	Steps []Step
}

// Step is the checks for one part of an identity, such as its groups.
type Step struct {
	Checks []attributes.Attributes
	// Shortcut, if set and allowed, stands for all the Checks.
	Shortcut *attributes.Attributes
	// Barred, if set, is why no permission can allow the step. Checks has only the one to blame.
	Barred string
}

// Ways returns the ways for a caller to act as the wanted user, in the order in which to try them.
// The last is always the old verb.
func Ways(version engines.KubernetesVersion, caller, wanted attributes.User) []Way {
	var ways []Way
	for _, mode := range modesFor(version, &caller, &wanted) {
		ways = append(ways, constrainedWay(mode, caller, wanted))
	}
	return append(ways, oldWay(version, caller, wanted))
}

func modesFor(version engines.KubernetesVersion, caller, wanted *attributes.User) []Mode {
	node, isNode := strings.CutPrefix(wanted.Name, NodePrefix)
	isNode = isNode && len(content.IsDNS1123Subdomain(node)) == 0
	_, _, isAccount := builtin.SplitServiceAccount(wanted.Name)
	_, _, byAccount := builtin.SplitServiceAccount(caller.Name)
	switch {
	case version < ConstrainedSince:
		return nil
	case !isNode && !isAccount:
		return []Mode{UserInfo}
	case wanted.UID != "" || len(wanted.Groups) > 0 || len(wanted.Extra) > 0:
		return nil
	case isAccount:
		return []Mode{ServiceAccount}
	case byAccount && slices.Equal(caller.Extra[nodeNameKey], []string{node}):
		return []Mode{AssociatedNode, ArbitraryNode}
	}
	return []Mode{ArbitraryNode}
}

func oldWay(version engines.KubernetesVersion, caller, wanted attributes.User) Way {
	core, authentication := questions{verb: Verb}, questions{Verb, authenticationv1.GroupName, "v1"}
	// The filter that brought the constrained modes names the core group's version, and asks in another order.
	if version >= ConstrainedSince {
		core.version = "v1"
	}
	name, uid, groups, extras := core.name(&wanted), authentication.uid(&wanted), core.groups(&wanted), authentication.extras(&wanted)
	way := Way{Caller: caller, User: builtin.Impersonated(wanted), Steps: []Step{name, groups, extras, uid}}
	if version >= ConstrainedSince {
		way.Steps = []Step{name, uid, groups, extras}
	}
	return way
}

func constrainedWay(mode Mode, caller, wanted attributes.User) Way {
	q := questions{mode.Verb(), authenticationv1.GroupName, "v1"}
	if mode == AssociatedNode || mode == ArbitraryNode {
		node := strings.TrimPrefix(wanted.Name, NodePrefix)
		if mode == AssociatedNode {
			// Kubernetes asks the same question on every node, so it hides which one this is.
			node, caller.Extra = Any, map[string][]string{nodeKeysKey: slices.Sorted(maps.Keys(caller.Extra))}
		}
		wanted.Groups = []string{NodesGroup}
		return Way{mode, caller, builtin.WithStanding(wanted), []Step{{Checks: q.each("nodes", "", node)}}}
	}

	groups, extras := q.groups(&wanted), q.extras(&wanted)
	if slices.Contains(wanted.Groups, mastersGroup) {
		groups = Step{Checks: q.each("groups", "", mastersGroup), Barred: "impersonating the system:masters group is not allowed"}
	} else if len(groups.Checks) >= many {
		groups.Shortcut = &q.each("groups", "", Any)[0]
	}
	if fault := extraKeyFault(wanted.Extra); fault != "" {
		extras = Step{Checks: q.each("userextras", "", ""), Barred: fault}
	} else if len(extras.Checks) >= many {
		extras.Shortcut = &q.each("userextras", Any, Any)[0]
	}
	return Way{mode, caller, builtin.Impersonated(wanted), []Step{q.name(&wanted), q.uid(&wanted), groups, extras}}
}

// extraKeyFault has kube-apiserver's words, as clients see them.
func extraKeyFault(extra map[string][]string) string {
	for _, key := range slices.Sorted(maps.Keys(extra)) {
		if err := validation.IsDomainPrefixedPath(field.NewPath("extra", "key"), key).ToAggregate(); err != nil {
			return "impersonating an invalid key in extra is not allowed: " + err.Error()
		}
		if key != strings.ToLower(key) {
			return `impersonating a non-lowercase key in extra is not allowed: "` + key + `"`
		}
	}
	return ""
}

// On returns the checks that the mode needs beside its Steps: one for each check of the request.
func (w *Way) On(request []attributes.Attributes) []attributes.Attributes {
	checks := slices.Clone(request)
	for i := range checks {
		checks[i].Verb = w.Mode.On(checks[i].Verb)
	}
	return checks
}

// Checks returns those of all the steps.
func (w *Way) Checks() []attributes.Attributes {
	var checks []attributes.Attributes
	for _, step := range w.Steps {
		checks = append(checks, step.Checks...)
	}
	return checks
}

// Possible tells whether permissions could allow the way.
func (w *Way) Possible() bool {
	return !slices.ContainsFunc(w.Steps, func(s Step) bool { return s.Barred != "" })
}

// Wanted is the inverse of Way.Checks: it returns the user that the caller asked to act as.
func Wanted(caller *attributes.User, checks []attributes.Attributes) (wanted attributes.User) {
	for _, a := range checks {
		switch {
		case !NamesIdentity(a.Verb):
		case a.Verb == AssociatedNode.Verb():
			wanted.Name = NodePrefix + strings.Join(caller.Extra[nodeNameKey], "")
		case a.Resource == "nodes":
			wanted.Name = NodePrefix + a.Name
		case a.Resource == "serviceaccounts":
			wanted.Name = builtin.ServiceAccount(a.Namespace, a.Name).Name
		case a.Resource == "users":
			wanted.Name = a.Name
		case a.Resource == "uids":
			wanted.UID = a.Name
		case a.Resource == "groups":
			wanted.Groups = append(wanted.Groups, a.Name)
		case a.Resource == "userextras":
			if wanted.Extra == nil {
				wanted.Extra = map[string][]string{}
			}
			wanted.Extra[a.Subresource] = append(wanted.Extra[a.Subresource], a.Name)
		}
	}
	return wanted
}

// questions makes the checks that have one verb and API group.
type questions struct{ verb, group, version string }

func (q questions) each(resource, subresource string, names ...string) []attributes.Attributes {
	checks := make([]attributes.Attributes, len(names))
	for i, name := range names {
		checks[i] = attributes.Attributes{
			Verb: q.verb, ResourceRequest: true, APIGroup: q.group, APIVersion: q.version, Resource: resource, Subresource: subresource, Name: name,
		}
	}
	return checks
}

func (q questions) name(user *attributes.User) Step {
	namespace, name, isAccount := builtin.SplitServiceAccount(user.Name)
	if !isAccount {
		return Step{Checks: q.each("users", "", user.Name)}
	}
	checks := q.each("serviceaccounts", "", name)
	checks[0].Namespace = namespace
	return Step{Checks: checks}
}

func (q questions) uid(user *attributes.User) (s Step) {
	if user.UID != "" {
		s.Checks = q.each("uids", "", user.UID)
	}
	return s
}

func (q questions) groups(user *attributes.User) Step {
	return Step{Checks: q.each("groups", "", user.Groups...)}
}

func (q questions) extras(user *attributes.User) (s Step) {
	for _, key := range slices.Sorted(maps.Keys(user.Extra)) {
		s.Checks = append(s.Checks, q.each("userextras", key, user.Extra[key]...)...)
	}
	return s
}
