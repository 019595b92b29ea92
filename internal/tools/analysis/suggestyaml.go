package analysis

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
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
)

var (
	// plainScalar is text that no YAML reader takes for anything else, in a flow list too.
	plainScalar = regexp.MustCompile(`^[A-Za-z/][A-Za-z0-9/._-]*$`)
	yamlKeyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
	notInName   = regexp.MustCompile(`[^a-z0-9]+`)
)

func yamlText(text string) string {
	if plainScalar.MatchString(text) && (len(text) > len("false") || !yamlKeyword.MatchString(text)) {
		return text
	}
	return strconv.Quote(text) // YAML reads all of Go's escapes.
}

func yamlList(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = yamlText(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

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
		key := ruleKey(&rest)
		if i, ok := positions[key]; ok {
			*list(&joined[i]) = append(*list(&joined[i]), *list(&rule)...)
		} else {
			positions[key], joined = len(joined), append(joined, rule)
		}
	}
	return joined
}

// objects yields a role and its binding for each user and namespace.
func (s *Suggestion) objects(yield func(*rbacv1.Role, *rbacv1.RoleBinding)) {
	s.roles(func(user, namespace string, rules []rbacv1.PolicyRule) {
		kind := "Role"
		if namespace == "" {
			kind = "ClusterRole" // The namespaced types serve for both, as the fields are the same.
		}
		meta := metav1.ObjectMeta{Name: objectNameFor(user) + s.tag, Namespace: namespace}
		subject := rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}
		if s.Group != "" {
			subject.Kind, meta.Name = rbacv1.GroupKind, meta.Name+".group"
		} else if accountNamespace, account, ok := builtin.SplitServiceAccount(user); ok {
			subject = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: accountNamespace, Name: account}
		}
		typed := func(kind string) metav1.TypeMeta {
			return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
		}
		yield(&rbacv1.Role{TypeMeta: typed(kind), ObjectMeta: meta, Rules: rules}, &rbacv1.RoleBinding{
			TypeMeta: typed(kind + "Binding"), ObjectMeta: meta,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: meta.Name}, Subjects: []rbacv1.Subject{subject},
		})
	})
}

// suggestedGrant stands for a role and its binding in a namespace that can have neither.
type suggestedGrant struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Subjects   []rbacv1.Subject    `json:"subjects"`
		Namespaces []string            `json:"namespaces"`
		Rules      []rbacv1.PolicyRule `json:"rules"`
	} `json:"spec"`
}

func grantFor(role *rbacv1.Role, binding *rbacv1.RoleBinding) (g suggestedGrant) {
	// A Grant is in no namespace, so its name must tell one user's Grants apart.
	hash := sha256.Sum256([]byte(role.Namespace))
	g.APIVersion, g.Kind, g.Name = document.OwnAPIVersion, "Grant", fmt.Sprintf("%s.in-%x", role.Name, hash[:5])
	g.Spec.Subjects, g.Spec.Namespaces, g.Spec.Rules = binding.Subjects, []string{role.Namespace}, role.Rules
	return g
}

// Write prints the manifests as YAML.
func (s *Suggestion) Write(out io.Writer) error {
	w := bufio.NewWriter(out)
	printf := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) } // Flush reports any error.
	s.objects(func(role *rbacv1.Role, binding *rbacv1.RoleBinding) {
		metadata := "metadata:\n  name: " + role.Name + "\n"
		if role.Namespace != "" {
			metadata += "  namespace: " + yamlText(role.Namespace) + "\n"
		}
		subject := "{apiGroup: " + rbacv1.GroupName + ", kind: " + binding.Subjects[0].Kind + ", name: " + yamlText(binding.Subjects[0].Name) + "}"
		if account := binding.Subjects[0]; account.Namespace != "" {
			subject = "{kind: ServiceAccount, namespace: " + yamlText(account.Namespace) + ", name: " + yamlText(account.Name) + "}"
		}
		printRules := func(indent string) {
			printf("%srules:\n", indent)
			for i := range role.Rules {
				lead := "-"
				for key, values := range ruleFields(&role.Rules[i]) {
					printf("%s%s %s: %s\n", indent, lead, key, yamlList(values))
					lead = " "
				}
			}
		}
		if needsGrant(role.Namespace) {
			g := grantFor(role, binding)
			printf("---\napiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n", g.APIVersion, g.Kind, g.Name)
			printf("spec:\n  subjects:\n  - %s\n  namespaces: %s\n", subject, yamlList(g.Spec.Namespaces))
			printRules("  ")
			return
		}
		printf("---\napiVersion: %s\nkind: %s\n%s", role.APIVersion, role.Kind, metadata)
		printRules("")
		printf("---\napiVersion: %s\nkind: %s\n%s", binding.APIVersion, binding.Kind, metadata)
		printf("roleRef: {apiGroup: %s, kind: %s, name: %s}\nsubjects:\n- %s\n", rbacv1.GroupName, role.Kind, role.Name, subject)
	})
	return w.Flush()
}

// WriteJSON prints the manifests as a List.
func (s *Suggestion) WriteJSON(out io.Writer) error {
	w := bufio.NewWriter(out)
	_, _ = w.WriteString(`{"apiVersion": "v1", "kind": "List", "items": [`) // Flush reports any error.
	separator := "\n"
	s.objects(func(role *rbacv1.Role, binding *rbacv1.RoleBinding) {
		add := func(item []byte, _ error) { // These types always marshal.
			_, _ = fmt.Fprintf(w, "%s%s", separator, item)
			separator = ",\n"
		}
		if needsGrant(role.Namespace) {
			add(json.Marshal(grantFor(role, binding)))
			return
		}
		add(json.Marshal(role))
		add(json.Marshal(binding))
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
