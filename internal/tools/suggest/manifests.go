package suggest

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// roles yields the rules of each user in each namespace, the empty one for the cluster, in order.
func (s *Suggestion) roles(yield func(user, namespace string, rules []rbacv1.PolicyRule)) {
	needs := slices.AppendSeq(make([]need, 0, len(s.needs)), maps.Keys(s.needs))
	word := func(a, b uint32) int {
		if a == b {
			return 0
		}
		return strings.Compare(s.words[a], s.words[b])
	}
	slices.SortFunc(needs, func(a, b need) int {
		if c := cmp.Or(word(a.user, b.user), word(a.namespace, b.namespace)); c != 0 {
			return c
		}
		return cmp.Or(word(a.group, b.group), word(a.resource, b.resource), word(a.verb, b.verb), word(a.name, b.name))
	})
	for len(needs) > 0 {
		first, end := needs[0], 1
		for end < len(needs) && needs[end].user == first.user && needs[end].namespace == first.namespace {
			end++
		}
		yield(s.words[first.user], s.words[first.namespace], s.rules(needs[:end]))
		needs = needs[end:]
	}
}

// rules joins needs only where the cross product of a rule adds nothing.
func (s *Suggestion) rules(needs []need) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for i, n := range needs {
		if previous := needs[max(i-1, 0)]; i == 0 || previous.group != n.group || previous.resource != n.resource || previous.verb != n.verb {
			rule := rbacv1.PolicyRule{Verbs: []string{s.words[n.verb]}, NonResourceURLs: []string{s.words[n.resource]}}
			if !n.isPath {
				rule.APIGroups, rule.Resources, rule.NonResourceURLs = []string{s.words[n.group]}, rule.NonResourceURLs, nil
			}
			if n.name != 0 {
				rule.ResourceNames = []string{s.words[n.name]}
			}
			rules = append(rules, rule)
		} else if last := &rules[len(rules)-1]; last.ResourceNames != nil {
			// The empty name sorts first, and a rule for it has no names to add to.
			last.ResourceNames = append(last.ResourceNames, s.words[n.name])
		}
	}
	rules = join(rules, func(r *rbacv1.PolicyRule) *[]string { return &r.Verbs })
	return join(rules, func(r *rbacv1.PolicyRule) *[]string {
		if r.NonResourceURLs != nil {
			return &r.NonResourceURLs
		}
		return &r.Resources
	})
}

// join merges the rules that differ only in one list.
func join(rules []rbacv1.PolicyRule, list func(*rbacv1.PolicyRule) *[]string) []rbacv1.PolicyRule {
	var joined []rbacv1.PolicyRule
	positions := map[string]int{}
	for _, rule := range rules {
		rest := rule
		*list(&rest) = nil
		key := access.RuleKey(&rest)
		if i, ok := positions[key]; ok {
			*list(&joined[i]) = append(*list(&joined[i]), *list(&rule)...)
		} else {
			positions[key], joined = len(joined), append(joined, rule)
		}
	}
	return joined
}

// suggested is a role, a binding or a Grant. Kubernetes' own types have no keys for YAML.
type suggested struct {
	APIVersion string              `json:"apiVersion" yaml:"apiVersion"`
	Kind       string              `json:"kind" yaml:"kind"`
	Metadata   reference           `json:"metadata" yaml:"metadata"`
	Rules      []suggestedRule     `json:"rules,omitempty" yaml:"rules,omitempty"`
	RoleRef    reference           `json:"roleRef,omitzero" yaml:"roleRef,omitempty"`
	Subjects   []reference         `json:"subjects,omitempty" yaml:"subjects,omitempty"`
	Spec       *suggestedGrantSpec `json:"spec,omitempty" yaml:"spec,omitempty"`
}

// reference names an object, a role or a subject.
type reference struct {
	APIGroup  string `json:"apiGroup,omitempty" yaml:"apiGroup,omitempty"`
	Kind      string `json:"kind,omitempty" yaml:"kind,omitempty"`
	Name      string `json:"name" yaml:"name"`
	Namespace string `json:"namespace,omitempty" yaml:"namespace,omitempty"`
}

type suggestedRule struct {
	APIGroups       []string `json:"apiGroups,omitempty" yaml:"apiGroups,omitempty"`
	Resources       []string `json:"resources,omitempty" yaml:"resources,omitempty"`
	ResourceNames   []string `json:"resourceNames,omitempty" yaml:"resourceNames,omitempty"`
	NonResourceURLs []string `json:"nonResourceURLs,omitempty" yaml:"nonResourceURLs,omitempty"`
	Verbs           []string `json:"verbs" yaml:"verbs"`
}

type suggestedGrantSpec struct {
	Subjects   []reference     `json:"subjects" yaml:"subjects"`
	Namespaces []string        `json:"namespaces" yaml:"namespaces"`
	Rules      []suggestedRule `json:"rules" yaml:"rules"`
}

// objects yields a role and its binding for each user and namespace, or a Grant where the namespace can have neither.
func (s *Suggestion) objects(yield func(suggested)) {
	s.roles(func(user, namespace string, needed []rbacv1.PolicyRule) {
		var rules []suggestedRule
		for _, r := range needed {
			rules = append(rules, suggestedRule{r.APIGroups, r.Resources, r.ResourceNames, r.NonResourceURLs, r.Verbs})
		}
		name := objectNameFor(user) + s.Tag
		subject := reference{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}
		if s.Group != "" {
			subject.Kind, name = rbacv1.GroupKind, name+".group"
		} else if accountNamespace, account, ok := builtin.SplitServiceAccount(user); ok {
			subject = reference{Kind: rbacv1.ServiceAccountKind, Namespace: accountNamespace, Name: account}
		}
		if access.NeedsGrant(namespace) {
			// A Grant is in no namespace, so its name must tell one user's Grants apart.
			hash := sha256.Sum256([]byte(namespace))
			yield(suggested{
				APIVersion: document.OwnAPIVersion, Kind: "Grant", Metadata: reference{Name: fmt.Sprintf("%s.in-%x", name, hash[:5])},
				Spec: &suggestedGrantSpec{[]reference{subject}, []string{namespace}, rules},
			})
			return
		}
		kind := "Role"
		if namespace == "" {
			kind = "ClusterRole"
		}
		version, metadata := rbacv1.SchemeGroupVersion.String(), reference{Name: name, Namespace: namespace}
		yield(suggested{APIVersion: version, Kind: kind, Metadata: metadata, Rules: rules})
		yield(suggested{
			APIVersion: version, Kind: kind + "Binding", Metadata: metadata,
			RoleRef: reference{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}, Subjects: []reference{subject},
		})
	})
}

// Write prints the manifests as YAML.
func (s *Suggestion) Write(out io.Writer) error {
	w := bufio.NewWriter(out)
	s.objects(func(object suggested) {
		_, _ = w.WriteString("---\n" + document.Format(object)) // Flush reports any error.
	})
	return w.Flush()
}

// WriteJSON prints the manifests as a List.
func (s *Suggestion) WriteJSON(out io.Writer) error {
	w := bufio.NewWriter(out)
	_, _ = w.WriteString(`{"apiVersion": "v1", "kind": "List", "items": [`) // Flush reports any error.
	separator := "\n"
	s.objects(func(object suggested) {
		item, _ := json.Marshal(object) // Strings, and lists of them, always marshal.
		_, _ = fmt.Fprintf(quote.Visible{To: w}, "%s%s", separator, item)
		separator = ",\n"
	})
	_, _ = w.WriteString("\n]}\n")
	return w.Flush()
}

// objectNameFor adds a hash wherever tidying could make two users' names the same.
func objectNameFor(user string) string {
	tidy := strings.Trim(notInName.ReplaceAllString(strings.ToLower(strings.TrimPrefix(user, "system:serviceaccount:")), "-"), "-")
	if tidy == user && len(user) <= 50 {
		return "suggested-" + user
	}
	hash := sha256.Sum256([]byte(user))
	return fmt.Sprintf("suggested-%s.%x", cmp.Or(strings.TrimRight(tidy[:min(len(tidy), 40)], "-"), "user"), hash[:5])
}
