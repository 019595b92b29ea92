package review

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/inspect"
)

// Discovery lists resources by API group and name. kubectl needs it to turn
// "deployments" or "deploy" into a group and a resource.
type Discovery map[string]map[string]metav1.APIResource

// NewDiscovery lists the reviews, Kubernetes' usual resources, and every
// resource that the policy names. Policy knows no versions, so all are in v1.
func NewDiscovery(authorizer engines.Authorizer) Discovery {
	d := Discovery{}
	for _, kind := range kinds() {
		d.put(kind.Group, metav1.APIResource{
			Name: resourceOf(kind.Kind), Kind: kind.Kind, Namespaced: kind.Kind == localKind, Verbs: []string{"create"},
		})
	}
	for group, resources := range usualResources() {
		for entry := range strings.FieldsSeq(resources) {
			names := strings.Split(entry, "=")
			d.add(group, names[0], names[1:]...)
		}
	}
	d.addNamedBy(authorizer)
	return d
}

// usualResources are those with a short name, and those that no built-in role names.
func usualResources() map[string]string {
	return map[string]string{
		"": "configmaps=cm endpoints=ep events=ev limitranges=limits namespaces=ns nodes=no persistentvolumeclaims=pvc " +
			"persistentvolumes=pv pods=po replicationcontrollers=rc resourcequotas=quota secrets serviceaccounts=sa services=svc",
		"apiextensions.k8s.io":      "customresourcedefinitions=crd=crds",
		"apps":                      "daemonsets=ds deployments=deploy replicasets=rs statefulsets=sts",
		"autoscaling":               "horizontalpodautoscalers=hpa",
		"batch":                     "cronjobs=cj jobs",
		"certificates.k8s.io":       "certificatesigningrequests=csr",
		"networking.k8s.io":         "ingresses=ing networkpolicies=netpol",
		"policy":                    "poddisruptionbudgets=pdb",
		"rbac.authorization.k8s.io": "clusterrolebindings clusterroles rolebindings roles",
		"storage.k8s.io":            "csidrivers csinodes storageclasses=sc volumeattachments",
	}
}

func (d Discovery) addNamedBy(authorizer engines.Authorizer) {
	switch engine := authorizer.(type) {
	case engines.Union:
		for _, member := range engine {
			d.addNamedBy(member)
		}
	default:
		facts := inspect.Of(engine)
		if facts.Rules != nil {
			for rule := range facts.Rules {
				d.addRule(rule)
			}
		}
		if facts.Grants != nil {
			for grant := range facts.Grants {
				d.addRule(&grant.Rule)
			}
		}
	}
}

func (d Discovery) addRule(rule *rbacv1.PolicyRule) {
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			name, _, _ := strings.Cut(resource, "/")
			d.add(group, name)
		}
	}
}

func (d Discovery) add(group, name string, shortNames ...string) {
	// Old roles still name "extensions", which would make "deployments" ambiguous.
	if _, known := d[group][name]; known || group == "extensions" ||
		len(content.IsDNS1123Label(name)) > 0 || group != "" && len(content.IsDNS1123Subdomain(group)) > 0 {
		return
	}
	singular := cmp.Or(strings.TrimSuffix(name, "s"), name)
	if stem, ok := strings.CutSuffix(name, "ies"); ok {
		singular = stem + "y"
	} else if stem, ok := strings.CutSuffix(name, "sses"); ok {
		singular = stem + "ss"
	}
	d.put(group, metav1.APIResource{
		Name: name, SingularName: singular, Kind: strings.ToUpper(singular[:1]) + singular[1:],
		ShortNames: shortNames, Namespaced: true, Verbs: []string{},
	})
}

func (d Discovery) put(group string, resource metav1.APIResource) {
	if d[group] == nil {
		d[group] = map[string]metav1.APIResource{}
	}
	d[group][resource.Name] = resource
}

// Document returns the discovery document at a path, or nil.
func (d Discovery) Document(path string) runtime.Object {
	typeMeta := func(kind string) metav1.TypeMeta { return metav1.TypeMeta{Kind: kind, APIVersion: "v1"} }
	switch path = strings.TrimSuffix(path, "/"); path {
	case "/api":
		return &metav1.APIVersions{TypeMeta: typeMeta("APIVersions"), Versions: []string{"v1"}}
	case "/apis":
		list := &metav1.APIGroupList{TypeMeta: typeMeta("APIGroupList")}
		for _, group := range d.groupsByPriority() {
			version := metav1.GroupVersionForDiscovery{GroupVersion: group + "/v1", Version: "v1"}
			list.Groups = append(list.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version})
		}
		return list
	}
	groupVersion, named := strings.CutPrefix(path, "/apis/")
	group, isV1 := strings.CutSuffix(groupVersion, "/v1")
	if path == "/api/v1" {
		group, groupVersion = "", "v1"
	} else if !named || !isV1 || d[group] == nil {
		return nil
	}
	resources := slices.SortedFunc(maps.Values(d[group]), func(a, b metav1.APIResource) int { return strings.Compare(a.Name, b.Name) })
	return &metav1.APIResourceList{TypeMeta: typeMeta("APIResourceList"), GroupVersion: groupVersion, APIResources: resources}
}

// groupsByPriority puts Kubernetes' own groups first: for a name that is in
// several, kubectl takes the first.
func (d Discovery) groupsByPriority() []string {
	var own, others []string
	usual := usualResources()
	for _, group := range slices.Sorted(maps.Keys(d)) {
		if usual[group] == "" {
			others = append(others, group)
		} else if group != "" {
			own = append(own, group)
		}
	}
	return append(own, others...)
}
