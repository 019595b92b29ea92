package manifest

import (
	"net/netip"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/objects"
)

func (r *reader) grant(o object) {
	meta, spec := r.openOwn(&o, "subjects", "roleRef", "rules", "namespaces", "names", "notBefore", "expires", "sourceRanges", "condition")
	at := o.Position()
	g := &grant.Grant{
		Name: meta.name, File: at.File, Line: at.Line, Subjects: readSubjects(spec.Get("subjects"), r.defaultNamespace),
		Namespaces: readList(spec.Get("namespaces"), document.Value.Text), Names: readList(spec.Get("names"), document.Value.Text),
		Bounds: r.bounds(&o, spec),
		Rules: readList(spec.Get("rules"), func(item document.Value) rbac.Rule {
			return rbac.Rule{PolicyRule: readRule(item), Line: item.Position().Line}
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
	at := o.Position()
	rule := objects.DenyRule{Expression: readExpression(spec.Get("condition")), Rule: &deny.Rule{
		Name: meta.name, Message: spec.Get("message").FreeText(), File: at.File, Line: at.Line,
		Subjects: readSubjects(spec.Get("subjects"), r.defaultNamespace), ExceptSubjects: readSubjects(spec.Get("exceptSubjects"), r.defaultNamespace),
		Namespaces: spec.Get("namespaces").Texts(), Bounds: r.bounds(&o, spec), Rules: readList(spec.Get("rules"), readRule),
	}}
	rule.Check(len(r.Problems[o.firstProblem:].Errors()) == 0, r.at(&o))
	r.DenyRules = append(r.DenyRules, rule)
}

func (r *reader) routeMap(o object) { r.RouteMaps = append(r.RouteMaps, o.Position()) }

// openOwn is open for a Grant or a DenyRule, whose spec may have these keys.
func (r *reader) openOwn(o *object, keys ...string) (metadata, document.Fields) {
	meta := r.open(o)
	if namespace := meta.fields.Get("namespace"); namespace.Present() {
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
