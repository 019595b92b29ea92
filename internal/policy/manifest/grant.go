package manifest

import (
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/engines/grant"
	"github.com/kube-extauthz/kube-extauthz/engines/rbac"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/policyrule"
)

// Expression is a condition that is not compiled yet. Its Text is empty if there is none.
type Expression struct {
	Text string
	At   problem.Position
}

// Grant is a grant without its Condition.
type Grant struct {
	*grant.Grant
	Expression Expression
}

// grant refuses whatever could grant more than its author meant, such as an empty list that would narrow nothing.
func (r *reader) grant(o object) {
	meta := r.open(&o)
	if namespace := meta.fields.Get("namespace"); namespace.Present() {
		namespace.Errorf("a Grant has no namespace: list the namespaces that it covers in spec.namespaces")
	}
	spec := o.Struct("apiVersion", "kind", "metadata", "spec").Get("spec").
		Own("subjects", "roleRef", "rules", "namespaces", "names", "notBefore", "expires", "sourceRanges", "condition")
	for _, key := range []string{"subjects", "namespaces"} {
		if !spec.Get(key).Written() {
			spec.Get(key).Errorf("spec.%s is required%s", key, map[string]string{"namespaces": `: ["*"] is cluster-wide`}[key])
		}
	}
	refuseEmpty(spec, "subjects", "rules", "namespaces", "names")
	at := o.Position()
	g := &grant.Grant{
		Name: meta.name, File: at.File, Line: at.Line, Subjects: r.favouredSubjects(spec.Get("subjects")),
		Namespaces: readPatterns(spec.Get("namespaces")), Names: readPatterns(spec.Get("names")), Bounds: readBounds(spec),
	}
	if len(g.Namespaces) > 1 && slices.Contains(g.Namespaces, "*") {
		spec.Get("namespaces").Warnf(`"*" is cluster-wide only when it stands alone: remove the other namespaces`)
	}

	switch role := spec.Get("roleRef"); {
	case role.Written() == spec.Get("rules").Written():
		role.Errorf("a Grant needs exactly one of spec.roleRef and spec.rules")
	case role.Present():
		ref := readRoleRef(role, false)
		if g.ClusterRole = ref.Name; ref.Kind == "Role" {
			role.Errorf("a Grant can refer only to a ClusterRole: copy the Role's rules to spec.rules")
		}
	}
	for _, item := range spec.Get("rules").Items() {
		rule := readGrantedRule(item, true)
		if len(rule.NonResourceURLs) > 0 && (!g.ClusterWide() || len(g.Names) > 0) {
			item.Errorf(`nonResourceURLs have no namespace or name: move them to a Grant with namespaces: ["*"] and without names`)
		}
		if names := item.Quietly().Fields().Get("resourceNames"); names.Written() && names.Empty() {
			item.Errorf("an empty resourceNames would grant every name: give it an item, or remove the key")
		}
		g.Rules = append(g.Rules, rbac.Rule{PolicyRule: rule, Line: item.Position().Line})
	}

	condition := spec.Get("condition")
	expression := Expression{condition.Text(), condition.Position()}
	if condition.Present() && strings.TrimSpace(expression.Text) == "" {
		condition.Errorf("condition is empty: write one, or remove the key")
	}
	r.Grants = append(r.Grants, Grant{g, expression})
}

func refuseEmpty(fields document.Fields, keys ...string) {
	for _, key := range keys {
		if list := fields.Get(key); list.Present() && list.Empty() {
			list.Errorf("spec.%s is an empty list: give it an item", key)
		}
	}
}

func readPatterns(list document.Value) (patterns []string) {
	for _, item := range list.Items() {
		text := item.RequiredText()
		if policyrule.MisplacesStar(text) {
			item.Errorf(`invalid pattern %q: use "*" only once, at the end`, text)
		}
		patterns = append(patterns, text)
	}
	return patterns
}
