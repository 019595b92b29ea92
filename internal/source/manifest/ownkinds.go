package manifest

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
)

func (r *reader) grant(o object) {
	meta, spec := r.openOwn(&o, "subjects", "roleRef", "rules", "namespaces", "names", "notBefore", "expires", "sourceRanges", "condition")
	at, home := o.Position().InFile(), cmp.Or(meta.namespace, r.defaultNamespace)
	g := &grant.Grant{
		Name: meta.label, File: at.File, Line: at.Line, Team: r.origin.team(), Subjects: readSubjects(spec.Get("subjects"), home),
		Namespaces: r.covered(meta, spec, readList(spec.Get("namespaces"), document.Value.Text)), Names: readList(spec.Get("names"), document.Value.Text),
		Bounds: r.bounds(&o, spec),
		Rules: readList(spec.Get("rules"), func(item document.Value) rbac.Rule {
			return rbac.Rule{PolicyRule: readRule(item), Line: item.Position().InFile().Line}
		}),
	}
	var written objects.GrantSpec
	if role := spec.Get("roleRef"); role.Written() {
		written.RoleRef = new(readRoleRef(role))
	}
	expression := readExpression(spec.Get("condition"))
	if spec.Get("condition").Present() {
		written.Condition = &expression.Text
	}
	objects.CheckGrant(g, written, r.at(&o))
	r.Grants = append(r.Grants, objects.Grant{Grant: g, Expression: expression})
}

func (r *reader) denyRule(o object) {
	meta, spec := r.openOwn(&o, "subjects", "exceptSubjects", "namespaces", "rules", "notBefore", "expires", "sourceRanges", "condition", "message")
	at, home := o.Position().InFile(), cmp.Or(meta.namespace, r.defaultNamespace)
	rule := objects.DenyRule{Expression: readExpression(spec.Get("condition")), Rule: &deny.Rule{
		Name: meta.label, Message: spec.Get("message").FreeText(), File: at.File, Line: at.Line, Team: r.origin.team(), Confined: r.origin.confines(),
		Subjects: readSubjects(spec.Get("subjects"), home), ExceptSubjects: readSubjects(spec.Get("exceptSubjects"), home),
		Namespaces: r.covered(meta, spec, spec.Get("namespaces").Texts()), Bounds: r.bounds(&o, spec), Rules: readList(spec.Get("rules"), readRule),
	}}
	rule.Check(len(r.Problems[o.firstProblem:].Errors()) == 0, r.at(&o))
	r.DenyRules = append(r.DenyRules, rule)
}

// covered returns the namespaces of a Grant or a DenyRule. One that is in a namespace covers just that, as a RoleBinding does.
func (r *reader) covered(meta metadata, spec document.Fields, written []string) []string {
	if meta.namespace == "" || !r.origin.confines() {
		return written
	}
	own := []string{meta.namespace}
	if written != nil && !slices.Equal(written, own) {
		spec.Get("namespaces").Errorf("it reaches for %s, but covers only its own namespace: remove spec.namespaces", strings.Join(written, ", "))
	}
	return own
}

func (r *reader) routeMap(o object) {
	if r.origin == nil {
		r.RouteMaps = append(r.RouteMaps, o.Position())
	} else {
		r.Maps = append(r.Maps, routes.Decode(o.Value, r.origin.Team, r.version, &r.Meter, &r.Problems))
	}
}

func (r *reader) team(o object) {
	meta := r.open(&o)
	if namespace := meta.fields.Get("namespace"); namespace.Present() {
		namespace.Errorf("a Team is in no namespace: list those that it owns in spec.namespaces")
	}
	spec := o.Struct("apiVersion", "kind", "metadata", "spec").Get("spec").Own("namespaces", "hosts", "maxRole", "allowRoutes", "proxyRoutesByHost")
	at := o.Position().InFile()
	team := &objects.Team{File: at.File, Line: at.Line, MaxRole: spec.Get("maxRole").Text(), Owner: routes.Owner{
		Name: meta.name, Namespaces: spec.Get("namespaces").Texts(), Hosts: spec.Get("hosts").Texts(),
		Allowed: spec.Get("allowRoutes").Texts(), RoutedByHost: spec.Get("proxyRoutesByHost").Bool(false),
	}}
	if spec.Get("maxRole").Present() && team.MaxRole == "" {
		spec.Get("maxRole").Errorf("maxRole is empty: name a ClusterRole, or remove the key")
	}
	team.Check(r.at(&o))
	r.Teams = append(r.Teams, team)
}

// openOwn is open for a Grant or a DenyRule, whose spec may have these keys.
func (r *reader) openOwn(o *object, keys ...string) (metadata, document.Fields) {
	meta := r.open(o)
	if namespace := meta.fields.Get("namespace"); namespace.Present() && r.origin == nil {
		namespace.Errorf("a %s has no namespace: list the namespaces that it covers in spec.namespaces", o.kind.name)
	}
	return meta, o.Struct("apiVersion", "kind", "metadata", "spec").Get("spec").Own(keys...)
}

func readExpression(v document.Value) objects.Expression {
	return objects.Expression{Text: v.Text(), At: v.Position()}
}

func (r *reader) bounds(o *object, spec document.Fields) engines.Bounds {
	b := engines.Bounds{NotBefore: spec.Get("notBefore").Time(), Expires: spec.Get("expires").Time()}
	if texts := readList(spec.Get("sourceRanges"), document.Value.FreeText); texts != nil {
		list := r.at(o).Key("spec").Key("sourceRanges")
		b.SourceRanges = make([]netip.Prefix, len(texts))
		for i, text := range texts {
			b.SourceRanges[i] = objects.ParseRange(text, list.Item(i))
		}
	}
	return b
}
