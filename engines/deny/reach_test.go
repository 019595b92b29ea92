package deny_test

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/deny"
)

// The expected values follow docs/deny-rules.md.

// rule denies the group dev one RBAC rule, by default for all verbs and in the core group.
func rule(t *testing.T, fields string, namespaces ...string) *deny.Rule {
	t.Helper()
	named := rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{""}}
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &named); err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	return &deny.Rule{Name: "d", Subjects: []rbacv1.Subject{{Kind: "Group", Name: "dev"}}, Namespaces: namespaces, Rules: []rbacv1.PolicyRule{named}}
}

// question reads "VERB /PATH" or "VERB RESOURCE[.GROUP][/SUBRESOURCE] [[NAMESPACE/]NAME]".
func question(text string) *attributes.Attributes {
	verb, object, _ := strings.Cut(text, " ")
	a := &attributes.Attributes{User: attributes.User{Name: "ann", Groups: []string{"dev"}}, Verb: verb}
	if strings.HasPrefix(object, "/") {
		a.Path = object
		return a
	}
	a.ResourceRequest = true
	a.Resource, a.Name, _ = strings.Cut(object, " ")
	a.Resource, a.Subresource, _ = strings.Cut(a.Resource, "/")
	a.Resource, a.APIGroup, _ = strings.Cut(a.Resource, ".")
	if namespace, name, ok := strings.Cut(a.Name, "/"); ok {
		a.Namespace, a.Name = namespace, name
	}
	return a
}

const anyResource = `apiGroups: ["*"], resources: ["*"]`

// A rule reaches a question that is about something that it names. It covers one that is about
// nothing else, where "*" and an empty name or namespace stand for all.
func TestWhatARuleReachesAndCovers(t *testing.T) {
	for _, c := range []struct {
		rule                   *deny.Rule
		covers, partly, misses []string
	}{{
		rule:   rule(t, anyResource+`, nonResourceURLs: ["*"]`, "prod"),
		covers: []string{"get pods prod/web", "* *.* prod/"},
		partly: []string{"list pods", "list pods */", "list widgets.example.com", "get *.storage.k8s.io/status",
			"list users", "delete namespaces prod:purge", "list namespaces", "create namespaces", "delete namespaces prod"},
		misses: []string{"get pods dev/web", "delete namespaces dev", "list nodes", "get /healthz", "impersonate users bob"},
	}, {
		rule:   rule(t, anyResource, "*"),
		covers: []string{"get pods dev/web", "list pods", "list pods */"},
		partly: []string{"list *", "list nodes.*"},
		misses: []string{"list nodes", "get nodes/proxy n1", "get /healthz"},
	}, {
		rule:   rule(t, `resources: [secrets], resourceNames: [db]`),
		covers: []string{"get secrets dev/db"},
		partly: []string{"list secrets dev/", "create secrets dev/", "get secrets.* dev/db", "get * dev/db"},
		misses: []string{"get secrets dev/other", "get secrets.example.com dev/db", "get configmaps dev/db"},
	}, {
		rule:   rule(t, `resources: [secrets], resourceNames: [""]`),
		partly: []string{"get secrets dev/"},
		misses: []string{"get secrets dev/db"},
	}, {
		rule:   rule(t, `resources: [pods]`),
		covers: []string{"get pods", "get pods/log", "get pods/*"},
		partly: []string{"get */log"},
		misses: []string{"get podtemplates"},
	}, {
		rule:   rule(t, `resources: [pods/*]`),
		covers: []string{"get pods/log", "get pods/*"},
		misses: []string{"get pods", "get nodes/log"},
	}, {
		rule:   rule(t, `resources: [pods/exec, "*/scale"]`),
		covers: []string{"get pods/exec", "get replicationcontrollers/scale", "get */scale"},
		partly: []string{"get pods/*", "get */exec", "get *"},
		misses: []string{"get pods", "get pods/log", "get */log"},
	}, {
		rule: rule(t, `resources: [pods], verbs: [get, delete]`),
		covers: []string{"delete pods", "proxy pods", " pods", "list pods", "watch pods", "deletecollection pods", "LIST pods",
			"create pods/exec", "create pods/eviction", "create pods/:batchGet", "create pods:purge",
			"create Pods/EXEC", "create pods/Eviction", "create pods dev/urn:a:delete"},
		partly: []string{"* pods"},
		misses: []string{"create pods", "update pods", "patch pods", "create pods/binding", "create pods/:cancel", "proxy nodes"},
	}, {
		rule:   rule(t, `resources: [pods], verbs: [list, update, deletecollection]`),
		covers: []string{"watch pods", "patch pods"},
		misses: []string{"get pods", "delete pods", "create pods"},
	}, {
		rule:   rule(t, `resources: [pods], verbs: [watch, patch, create]`),
		covers: []string{"update pods", "get pods/attach"},
		misses: []string{"get pods", "list pods", "get pods/log"},
	}, {
		rule:   rule(t, `resources: [jobs/runs, jobs/steps/*]`),
		covers: []string{"create jobs/runs/:cancel", "create jobs/runs:cancel", "get jobs/runs/logs", "get Jobs/RUNS", "get jobs/steps/a"},
		misses: []string{"create jobs/:cancel", "get jobs/runsheets", "get jobs/steps"},
	}, {
		rule:   rule(t, `resources: [secrets], resourceNames: [Kiosk], verbs: [get]`, "payroll", "Team-*"),
		covers: []string{"get secrets Payroll/kiosk", "get SECRETS team-A/KIOSK", "get secrets payroll/\u212aıoſk", "get secrets payroll/kiosk:export"},
		partly: []string{"list secrets PAYROLL/", "get /API/v1/namespaces/payroll/secrets/kiosk", "get NAMESPACES/secrets payroll"},
		misses: []string{"get secrets payrolls/kiosk", "get secrets payroll/kiosks", "get /API/v1/namespaces/dev/secrets", "get NAMESPACES/secrets dev"},
	}, {
		rule:   rule(t, `apiGroups: [rbac.authorization.k8s.io], resources: [roles], resourceNames: ["system:node"]`),
		misses: []string{"get roles.rbac.authorization.k8s.io system:node:a"},
	}, {
		rule:   rule(t, `nonResourceURLs: [/admin, /keys/*], verbs: [put]`),
		covers: []string{"put /ADMIN", "patch /admin", "put /admin:reset", "put /Keys/a", "put /keys:export"},
		misses: []string{"post /admin", "put /admin:a/b"},
	}, {
		rule:   rule(t, `nonResourceURLs: [/admin, /debug/, /keys/*], verbs: [get]`),
		covers: []string{"get /admin", "get /admin/", "head /admin", "get /debug", "get /keys", "get /keys/a/b", "get /keys/a*"},
		partly: []string{"* /admin"},
		misses: []string{"post /admin", "get /admin/a", "get /administrator", "get /keystore", "get admin"},
	}, {
		rule:   rule(t, `nonResourceURLs: [/jobs/*], verbs: [delete]`),
		covers: []string{"post /jobs/urn:a:delete", "post /jobs/10:00:00Z/runs:purge", "post /jobs/a:delete/"},
		misses: []string{"post /jobs/a:delete/runs", "post /jobs/delete:a"},
	}, {
		rule:   rule(t, `nonResourceURLs: ["*"], verbs: [post]`),
		covers: []string{"post /", "post /*"},
		misses: []string{"head /", "post pods"},
	}} {
		expect := func(questions []string, reaches, covers bool) {
			for _, text := range questions {
				a := question(text)
				if c.rule.Reaches(a) != reaches || c.rule.Covers(a) != covers {
					t.Errorf("%v in %q: %q: reaches = %t, covers = %t", &c.rule.Rules[0], c.rule.Namespaces, text, c.rule.Reaches(a), c.rule.Covers(a))
				}
				// A grant or a review may write the subresource into the resource. That must not get past the rule.
				if a.Subresource != "" {
					a.Resource, a.Subresource = a.Resource+"/"+a.Subresource, ""
					if reaches && !c.rule.Reaches(a) || c.rule.Covers(a) != covers {
						t.Errorf("%v: %q differs as the resource %q", &c.rule.Rules[0], text, a.Resource)
					}
				}
			}
		}
		expect(c.covers, true, true)
		expect(c.partly, true, false)
		expect(c.misses, false, false)
	}
}

func TestAReviewOfEveryPathReachesAnyPath(t *testing.T) {
	every := &attributes.Attributes{Verb: "get", Path: "*"}
	if admin := rule(t, `nonResourceURLs: [/admin]`); !admin.Reaches(every) || admin.Covers(every) || rule(t, anyResource).Reaches(every) {
		t.Error(`want "*" to be reached, but not covered, by a rule that names a path, and by no other`)
	}
}

// The scopes are those in the discovery documents of Kubernetes 1.34.
func TestARuleForANamespaceSparesClusterScopedResources(t *testing.T) {
	prod := rule(t, anyResource, "prod")
	for resources, namespaced := range map[string]bool{
		`nodes persistentvolumes componentstatuses clusterroles.rbac.authorization.k8s.io clusterrolebindings.rbac.authorization.k8s.io
		subjectaccessreviews.authorization.k8s.io selfsubjectrulesreviews.authorization.k8s.io tokenreviews.authentication.k8s.io
		storageclasses.storage.k8s.io csinodes.storage.k8s.io certificatesigningrequests.certificates.k8s.io
		ingressclasses.networking.k8s.io ipaddresses.networking.k8s.io servicecidrs.networking.k8s.io
		deviceclasses.resource.k8s.io resourceslices.resource.k8s.io priorityclasses.scheduling.k8s.io runtimeclasses.node.k8s.io
		validatingwebhookconfigurations.admissionregistration.k8s.io customresourcedefinitions.apiextensions.k8s.io
		apiservices.apiregistration.k8s.io flowschemas.flowcontrol.apiserver.k8s.io`: false,

		`persistentvolumeclaims serviceaccounts roles.rbac.authorization.k8s.io rolebindings.rbac.authorization.k8s.io
		localsubjectaccessreviews.authorization.k8s.io csistoragecapacities.storage.k8s.io *.storage.k8s.io
		podcertificaterequests.certificates.k8s.io ingresses.networking.k8s.io networkpolicies.networking.k8s.io
		resourceclaims.resource.k8s.io resourceclaimtemplates.resource.k8s.io nodes.example.com`: true,
	} {
		for resource := range strings.FieldsSeq(resources) {
			if got := prod.Reaches(question("list " + resource)); got != namespaced {
				t.Errorf("%s: reaches = %t", resource, got)
			}
		}
	}
}
