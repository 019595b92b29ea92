package tables

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/world"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/unused"
)

// Without takes out of the manifests what unused lists, as a reviewer would.
func Without(t *testing.T, policy world.Policy, gone []unused.Access, rules []unused.Rules) world.Policy {
	next := world.Policy{ABAC: policy.ABAC}
	if slices.ContainsFunc(gone, func(a unused.Access) bool { return filepath.Ext(a.Source.File) == ".jsonl" }) {
		next.ABAC = nil
	}
	for _, manifest := range policy.Manifests {
		var object map[string]any
		if err := yaml.Unmarshal([]byte(manifest), &object); err != nil {
			t.Fatal(err)
		}
		if object == nil {
			continue
		}
		meta, body := object["metadata"].(map[string]any), object
		name := object["kind"].(string) + " " + meta["name"].(string)
		if namespace, ok := meta["namespace"].(string); ok {
			name = strings.Replace(name, " ", " "+namespace+"/", 1)
		}
		if spec, ok := object["spec"].(map[string]any); ok {
			body = spec
		}
		emptied := false
		for _, a := range gone {
			if a.Source.Object == name {
				kept := slices.DeleteFunc(body["subjects"].([]any), func(s any) bool {
					subject := s.(map[string]any)
					text := strings.Replace(subject["kind"].(string)+" "+subject["name"].(string), "ServiceAccount ", "ServiceAccount n1/", 1)
					return slices.ContainsFunc(a.Subjects, func(s access.Subject) bool { return s.String() == text })
				})
				body["subjects"], emptied = kept, len(kept) == 0
			}
		}
		for _, role := range rules {
			for _, rule := range slices.Backward(role.Rules) {
				if role.Source.Object == name {
					body["rules"] = slices.Delete(body["rules"].([]any), rule.Index, rule.Index+1)
				}
			}
		}
		if !emptied {
			edited, _ := yaml.Marshal(object) // It was read from YAML.
			next.Manifests = append(next.Manifests, string(edited))
		}
	}
	return next
}
