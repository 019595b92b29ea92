package access

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"encoding/json"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

// ParseQuestion reads kubectl's "VERB RESOURCE[.GROUP][/NAME]" or "VERB /PATH".
func ParseQuestion(verb, object, subresource, namespace string) (attributes.Attributes, error) {
	if strings.HasPrefix(object, "/") {
		if subresource != "" {
			return attributes.Attributes{}, errors.New("a path has no subresource")
		}
		return attributes.Attributes{Verb: verb, Path: object}, nil
	}
	a := attributes.Attributes{ResourceRequest: true, Verb: verb, Subresource: subresource, Namespace: namespace, APIVersion: "*"}
	object, a.Name, _ = strings.Cut(object, "/")
	if a.Resource, a.APIGroup, _ = strings.Cut(object, "."); a.Resource == "" {
		return a, errors.New("expected RESOURCE[.GROUP][/NAME] or /PATH")
	}
	// As with kubectl, "*" alone is every resource of every group.
	if object == "*" {
		a.APIGroup = "*"
	}
	return a, nil
}

// ParseProperty takes JSON, or nothing for a property that is absent. Any other text is a string.
func ParseProperty(name, text string) (p attributes.Property, err error) {
	if p.Name = name; text == "" {
		return p, nil
	}
	if !json.Valid([]byte(text)) {
		quoted, _ := json.Marshal(text) // Text always encodes.
		text = string(quoted)
	}
	if p.JSON, err = jsonbody.Respell(text); err != nil {
		return p, fmt.Errorf("the property %s %w", name, err)
	}
	return p, nil
}

// DescribeWhole is Describe with the question's properties.
func DescribeWhole(a *attributes.Attributes) string {
	text, joint := Describe(a), ", with "
	for _, p := range a.Properties {
		if text += joint; p.JSON == "" {
			text += "no " + p.Name
		} else {
			text += p.Name + " = " + quote.Cut(p.JSON, maxShownProperty)
		}
		joint = ", "
	}
	return text
}

const maxShownProperty = 200

// Describe puts a question in words, without its user and its properties.
func Describe(a *attributes.Attributes) string {
	verb := cmp.Or(a.Verb, "(no verb)")
	if !a.ResourceRequest {
		return verb + " " + a.Path
	}
	text := verb + " " + ResourceName(a.APIGroup, a.Resource, a.Subresource)
	if a.Name != "" {
		text += fmt.Sprintf(" %q", a.Name)
	}
	if a.Namespace == "" {
		return text + " at the cluster scope"
	}
	return text + " in namespace " + a.Namespace
}

// ResourceName is kubectl's spelling: deployments.apps/scale.
func ResourceName(group, resource, subresource string) string {
	base, written, _ := strings.Cut(resource, "/")
	if group != "" {
		base += "." + group
	}
	if subresource = cmp.Or(subresource, written); subresource != "" {
		base += "/" + subresource
	}
	return base
}

// Place names a source with its file, line and team, if it has any.
func Place(source engines.Source) string {
	where := source.File
	if where != "" && source.Line != 0 {
		where += ":" + strconv.Itoa(source.Line)
	}
	if source.Team != "" {
		where = strings.TrimPrefix(where+", team "+source.Team, ", ")
	}
	if where == "" {
		return source.Object
	}
	return source.Object + " (" + where + ")"
}

// RuleFields yields the lists that a rule has, under their keys.
func RuleFields(rule *rbacv1.PolicyRule) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		keys := [...]string{"apiGroups", "resources", "resourceNames", "nonResourceURLs", "verbs"}
		for i, values := range [...][]string{rule.APIGroups, rule.Resources, rule.ResourceNames, rule.NonResourceURLs, rule.Verbs} {
			if len(values) > 0 && !yield(keys[i], values) {
				return
			}
		}
	}
}

// DescribeRule shows a rule as it would stand in a manifest.
func DescribeRule(rule *rbacv1.PolicyRule) string {
	var fields []string
	for key, values := range RuleFields(rule) {
		fields = append(fields, key+": "+YAMLList(values))
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// YAMLList shows a list as it would stand in a manifest.
func YAMLList(values []string) string { return strings.TrimSpace(document.Format(values)) }

// RuleKey is equal for equal rules only. It is cheaper than DescribeRule.
func RuleKey(rule *rbacv1.PolicyRule) string {
	var key []byte
	for name, values := range RuleFields(rule) {
		key = append(key, name...)
		for _, value := range values {
			key = append(append(strconv.AppendInt(key, int64(len(value)), 10), ':'), value...)
		}
	}
	return string(key)
}

// ResourceVerbs returns those that requests for resources have.
func ResourceVerbs() []string {
	return []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}
}

// CompareNamespaces puts Everywhere first, and then the cluster scope.
func CompareNamespaces(a, b string) int {
	rank := func(namespace string) int { return slices.Index([]string{"", Everywhere}, namespace) }
	return cmp.Or(cmp.Compare(rank(b), rank(a)), strings.Compare(a, b))
}

// NeedsGrant tells that no RoleBinding can be in the namespace.
func NeedsGrant(namespace string) bool {
	return namespace != "" && len(content.IsDNS1123Label(namespace)) > 0
}
