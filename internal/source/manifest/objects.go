// Package manifest loads policy from Kubernetes manifests.
package manifest

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/budget"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/source/kustomization"
)

const ownGroup = document.OwnGroup

// meansOwnGroup takes in any slip after the project's name.
func meansOwnGroup(group string) bool {
	return strings.HasPrefix(strings.ToLower(group), "kube-extauthz")
}

// Objects is what some manifests hold.
type Objects struct {
	RBAC      rbac.Policy
	Graph     []*node.Object
	DenyRules []objects.DenyRule
	Grants    []objects.Grant
	// APIKeys are put to use only through --api-keys.
	APIKeys []*APIKey
	// RouteMaps are where route maps were seen. They load through --routes only.
	RouteMaps []problem.Position
	// Maps are those of an Origin, which has no other way to load them.
	Maps  []*routes.Map
	Teams []*objects.Team
	// Files are those that a Load read, each with its own objects.
	Files []File
	// Loaded and Skipped count the objects of kinds that we read, and of other kinds.
	Loaded, Skipped int
	Problems        problem.List
	// accountNamespaces are those of the ServiceAccounts among the skipped objects.
	accountNamespaces []string
	// Misspellings are set only by a Loader that advises.
	Misspellings problem.List
	// Meter has what it took to read a team's objects. If it is Cut, some are missing.
	Meter budget.Meter
}

func (o *Objects) add(more *Objects) {
	o.RBAC.Roles = append(o.RBAC.Roles, more.RBAC.Roles...)
	o.RBAC.Bindings = append(o.RBAC.Bindings, more.RBAC.Bindings...)
	o.Graph = append(o.Graph, more.Graph...)
	o.DenyRules = append(o.DenyRules, more.DenyRules...)
	o.Grants = append(o.Grants, more.Grants...)
	o.APIKeys = append(o.APIKeys, more.APIKeys...)
	o.RouteMaps = append(o.RouteMaps, more.RouteMaps...)
	o.Maps = append(o.Maps, more.Maps...)
	o.Teams = append(o.Teams, more.Teams...)
	o.accountNamespaces = append(o.accountNamespaces, more.accountNamespaces...)
	o.Meter.Spent, o.Meter.Cut = o.Meter.Spent+more.Meter.Spent, o.Meter.Cut || more.Meter.Cut
	o.Loaded += more.Loaded
	o.Skipped += more.Skipped
	o.Problems = append(o.Problems, more.Problems...)
	o.Misspellings = append(o.Misspellings, more.Misspellings...)
}

// kindInfo says how to read one kind.
type kindInfo struct {
	name, group string
	namespaced  bool
	read        func(*reader, object)
}

func knownKinds() []kindInfo {
	return []kindInfo{
		{"Role", rbacv1.GroupName, true, (*reader).role},
		{"ClusterRole", rbacv1.GroupName, false, (*reader).role},
		{"RoleBinding", rbacv1.GroupName, true, (*reader).binding},
		{"ClusterRoleBinding", rbacv1.GroupName, false, (*reader).binding},
		// A node's access depends on what names it, and not on its own object.
		{"Node", "", false, func(*reader, object) {}},
		{"Pod", "", true, (*reader).pod},
		{"PersistentVolume", "", false, (*reader).persistentVolume},
		{"VolumeAttachment", "storage.k8s.io", false, (*reader).volumeAttachment},
		{"ResourceSlice", "resource.k8s.io", false, (*reader).resourceSlice},
		{"DenyRule", ownGroup, false, (*reader).denyRule},
		{"Grant", ownGroup, false, (*reader).grant},
		{"Team", ownGroup, false, (*reader).team},
		// These may be kept beside the policy, but are no part of it.
		{"APIKey", ownGroup, false, (*reader).apiKey},
		{"RouteMap", ownGroup, false, (*reader).routeMap},
		{"PolicyTest", ownGroup, false, nil},
	}
}

// reads tells whether objects of a kind are part of the policy.
func reads(kind string) bool {
	return slices.ContainsFunc(knownKinds(), func(k kindInfo) bool { return k.name == kind && k.read != nil })
}

func (k *kindInfo) apiVersion() string { return strings.TrimPrefix(k.group+"/v1", "/") }

// reader turns documents into Objects.
type reader struct {
	Objects
	defaultNamespace string
	advise           bool
	kinds            []kindInfo
	origin           *Origin
	version          engines.KubernetesVersion
	// cutItems, if set, stand in for those of the next list.
	cutItems iter.Seq[document.Value]
	// metered counts the Problems that the Meter knows of.
	metered int
}

// object is a document of a kind that we read.
type object struct {
	document.Value
	kind *kindInfo
	// open sets about, which names it in messages, and where its problems start.
	about        string
	firstProblem int
}

// parse adds a team's cost to spent, and stops at the limit. spent is nil for text that is read by itself.
func (l *Loader) parse(parser *document.Parser, chunks []document.Chunk, spent *atomic.Int64) *Objects {
	r := &reader{defaultNamespace: l.DefaultNamespace, advise: l.Advise, kinds: kindsIn(l.EmulatedVersion), origin: l.Origin, version: l.EmulatedVersion}
	if l.Origin.confines() {
		r.Meter.Total = cmp.Or(spent, new(atomic.Int64))
	}
	for _, chunk := range chunks {
		if r.mayGoOn() {
			r.chunk(parser, chunk)
		}
	}
	r.mayGoOn()
	return &r.Objects
}

// mayGoOn puts the new problems on the Meter.
func (r *reader) mayGoOn() bool {
	cost := int64(len(r.Problems)-r.metered) * budget.ProblemCost
	r.metered = len(r.Problems)
	return r.Meter.Take(cost)
}

// document reads one object or list. The items of a typed list, such as a
// RoleList, take their apiVersion and kind from it if they have none.
func (r *reader) document(v document.Value, apiVersion, kind string) {
	before := len(r.Problems)
	fields := v.Fields()
	if written := fields.Get("kind"); written.Present() {
		kind = written.Text()
	}
	if written := fields.Get("apiVersion"); written.Present() {
		apiVersion = document.CurrentAPIVersion(written.Text())
	}
	for _, field := range fields.All {
		for _, key := range []string{"apiVersion", "kind"} {
			if field.Name != key && strings.EqualFold(field.Name, key) {
				field.Key.Errorf("unknown field %q (did you mean %q?)", field.Name, key)
			}
		}
	}
	if len(r.Problems) > before {
		return
	}

	group, _, versioned := strings.Cut(apiVersion, "/")
	if !versioned && !strings.Contains(apiVersion, ".") {
		group = ""
	}
	itemKind, isList := strings.CutSuffix(kind, "List")
	i := slices.IndexFunc(r.kinds, func(k kindInfo) bool { return strings.EqualFold(k.name, itemKind) })
	switch {
	case kind == "List":
		r.list(v, "", "")
	case i < 0 || !r.kinds[i].claims(group):
		r.foreign(fields, v, group, kind)
	case itemKind != r.kinds[i].name:
		fields.Get("kind").Errorf("unknown kind %q (did you mean %q?)", itemKind, r.kinds[i].name)
	case !r.kinds[i].checkVersion(fields.Get("apiVersion"), apiVersion):
	case isList:
		r.list(v, apiVersion, itemKind)
	case r.kinds[i].read == nil:
		r.Skipped++
	case r.origin.bars(kind):
		fields.Get("kind").Errorf("%s %s reaches beyond the team's namespaces: a team's folder may hold only %s",
			kind, fields.Get("metadata").Quietly().Fields().Get("name").Text(), strings.Join(teamKinds(), ", "))
	default:
		r.Loaded++
		r.kinds[i].read(r, object{Value: v, kind: &r.kinds[i]})
		// A pod has much free text, and a route map is checked where it is used.
		if r.advise && (group == rbacv1.GroupName || group == ownGroup && (kind != "RouteMap" || r.origin != nil)) {
			v.CheckSpelling(&r.Misspellings)
		}
	}
}

func (r *reader) list(v document.Value, apiVersion, itemKind string) {
	written := v.Struct("apiVersion", "kind", "metadata", "items").Get("items").Items()
	items := r.takeCutItems()
	if items == nil {
		items = slices.Values(written)
	}
	for item := range items {
		if !r.mayGoOn() {
			return
		}
		if item.Present() {
			r.document(item, apiVersion, itemKind)
		}
	}
}

// claims tells whether an object of this kind in that group is meant for us,
// if perhaps misspelt. Other projects have kinds named Role and Node too.
func (k *kindInfo) claims(group string) bool {
	// A deny rule that is skipped for a slip in its apiVersion would let requests through.
	return group == k.group || group == "" || k.name == "DenyRule" || problem.Nearest(group, []string{k.group}) != "" ||
		k.group == ownGroup && (meansOwnGroup(group) || problem.Nearest(group, []string{"kube-extauthz"}) != "") ||
		k.group == rbacv1.GroupName && (group == "rbac" || strings.HasPrefix(strings.ToLower(group), "rbac.authorization"))
}

func (k *kindInfo) checkVersion(at document.Value, apiVersion string) bool {
	switch {
	case apiVersion == k.apiVersion():
	case apiVersion == "":
		at.Errorf("%s has no apiVersion: add \"apiVersion: %s\"", k.name, k.apiVersion())
		return false
	case k.group != "" && k.group != ownGroup && strings.HasPrefix(apiVersion, k.apiVersion()+"beta"):
		at.Warnf("%s: apiVersion %s is outdated, and is read as %s", k.name, apiVersion, k.apiVersion())
	default:
		at.Errorf("%s: unknown apiVersion %q: write %s", k.name, apiVersion, k.apiVersion())
		return false
	}
	return true
}

// foreign skips a document that is none of our kinds, unless it was meant to be one.
func (r *reader) foreign(fields document.Fields, v document.Value, group, kind string) {
	var inGroup []string
	for _, k := range r.kinds {
		if k.group == group || k.group == ownGroup && meansOwnGroup(group) {
			inGroup = append(inGroup, k.name)
		}
	}
	spec := fields.Get("spec").Quietly().Fields()
	likeDenyRule := spec.Get("subjects").Written() && spec.Get("rules").Written() && (kind == "" || mayDeny(kind))
	ours := group == rbacv1.GroupName || meansOwnGroup(group)
	likeRBAC := hasRBACKeys(fields)
	hasItems := fields.Get("items").Written()
	switch {
	case kind == "" && (ours || likeRBAC || hasItems):
		v.Errorf("the object has no kind")
	case likeDenyRule:
		v.Errorf("this looks like a deny rule: write \"apiVersion: %s\" and \"kind: DenyRule\"", document.OwnAPIVersion)
	case ours:
		fields.Get("kind").Errorf("unknown kind %q in %s%s", kind, group, problem.Suggest(kind, inGroup))
	case likeRBAC && group == "":
		fields.Get("kind").Errorf("unknown kind %q: rules and roleRef belong to the kinds of %s", kind, rbacv1.GroupName)
	case hasItems && strings.EqualFold(kind, "List"):
		fields.Get("kind").Errorf("unknown kind %q (did you mean \"List\"?)", kind)
	case kind == "ServiceAccount" && group == "":
		r.accountNamespaces = append(r.accountNamespaces, fields.Get("metadata").Quietly().Fields().Get("namespace").Text())
	case kind == "" && !kustomization.Names(v.Position().File):
		v.Warnf("skipped a document that has no kind")
	case givesAccess(fields, group, kind):
		v.Warnf("skipped this %s: only those of %s are read", kind, rbacv1.GroupName)
	case wrapsPolicy(fields):
		v.Warnf("skipped this %s, and the policy in it: put those objects in a file, or in a List", kind)
	}
	r.Skipped++
}

func hasRBACKeys(fields document.Fields) bool {
	return fields.Get("rules").Written() || fields.Get("roleRef").Written() || fields.Get("aggregationRule").Written()
}

// givesAccess tells another project's roles and bindings, such as OpenShift's or Rancher's, from a cloud's or a database's Role.
func givesAccess(fields document.Fields, group, kind string) bool {
	kind = strings.TrimSuffix(kind, "List")
	return strings.Contains(kind, "Role") && (hasRBACKeys(fields) || strings.HasSuffix(kind, "Binding") || group == "authorization.openshift.io") || kind == "RBACDefinition"
}

// wrapsPolicy looks into an OpenShift Template, or a list of a kind that we do not know.
func wrapsPolicy(fields document.Fields) bool {
	return slices.ContainsFunc(slices.Concat(fields.Get("objects").Quietly().Items(), fields.Get("items").Quietly().Items()), func(item document.Value) bool {
		inner := item.Quietly().Fields()
		group, _, _ := strings.Cut(inner.Get("apiVersion").Text(), "/")
		return meansOwnGroup(group) || givesAccess(inner, group, inner.Get("kind").Text())
	})
}
