package node_test

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
)

// The expected values follow plugin/pkg/auth/authorizer/node and NodeRules in Kubernetes 1.34.

const unrelated = "no relationship found between node 'n1' and this object"

// ask puts n1's question about "RESOURCE[.GROUP][/SUBRESOURCE] [[NAMESPACE/]NAME]".
func ask(t *testing.T, z *node.Authorizer, verb, object string, selector ...metav1.FieldSelectorRequirement) engines.Decision {
	t.Helper()
	a := attributes.Attributes{
		User: attributes.User{Name: "system:node:n1", Groups: []string{"system:nodes"}}, Verb: verb, ResourceRequest: true, FieldSelector: selector,
	}
	a.Resource, a.Name, _ = strings.Cut(object, " ")
	a.Resource, a.Subresource, _ = strings.Cut(a.Resource, "/")
	a.Resource, a.APIGroup, _ = strings.Cut(a.Resource, ".")
	if namespace, name, ok := strings.Cut(a.Name, "/"); ok {
		a.Namespace, a.Name = namespace, name
	}
	got, err := z.Authorize(t.Context(), &a)
	if err != nil || got.Verdict == engines.Deny || (got.Engine == "Node") != (got.Verdict == engines.Allow) {
		t.Errorf("%s %s: got %+v, %v", verb, object, got, err)
	}
	return got
}

// cluster relates n1 to the objects named "mine", and n2 to those named "theirs".
func cluster(t *testing.T) *node.Authorizer {
	var objects []*node.Object
	for name, host := range map[string]string{"mine": "n1", "theirs": "n2"} {
		fill := strings.NewReplacer("NAME", name, "HOST", host).Replace
		objects = append(objects, attachment(name, host), slice(name, &host),
			volume(t, name, fill(`claimRef: {namespace: dev, name: NAME}, csi: {nodeStageSecretRef: {namespace: storage, name: NAME}}`)),
			pod(t, fill(`metadata: {namespace: dev, name: NAME}, spec: {nodeName: HOST, serviceAccountName: NAME,
				resourceClaims: [{resourceClaimName: NAME}],
				volumes: [{secret: {secretName: NAME}}, {configMap: {name: NAME}}, {persistentVolumeClaim: {claimName: NAME}}]}`)))
	}
	return node.New(objects)
}

func TestANodeHasJustTheseVerbs(t *testing.T) {
	z := cluster(t)
	for object, want := range map[string]string{
		"secrets dev/mine":                        "get list watch",
		"secrets storage/mine":                    "get list watch",
		"secrets prod/mine":                       "",
		"secrets.example.com dev/mine":            "",
		"configmaps dev/mine":                     "get list watch",
		"configmaps storage/mine":                 "",
		"persistentvolumeclaims dev/mine":         "get",
		"persistentvolumeclaims/status dev/mine":  "update patch",
		"persistentvolumes mine":                  "get",
		"serviceaccounts dev/mine":                "get",
		"serviceaccounts/token dev/mine":          "create",
		"resourceclaims.resource.k8s.io dev/mine": "get",
		"volumeattachments.storage.k8s.io mine":   "get",

		"pods dev/mine":            "get list watch create delete",
		"pods dev/theirs":          "create delete",
		"pods/status dev/theirs":   "update patch",
		"pods/eviction dev/theirs": "create",
		"pods/exec dev/mine":       "",
		"nodes n1":                 "get list watch create update patch",
		"nodes n2":                 "create update patch",
		"nodes/status n2":          "update patch",
		"nodes/proxy n1":           "",

		"leases.coordination.k8s.io kube-node-lease/n1": "get create update patch delete",
		"leases.coordination.k8s.io kube-node-lease/n2": "create",
		"leases.coordination.k8s.io dev/n1":             "",
		"csinodes.storage.k8s.io n1":                    "get create update patch delete",
		"csinodes.storage.k8s.io n2":                    "create",
		"resourceslices.resource.k8s.io mine":           "get create update patch delete",
		"resourceslices.resource.k8s.io theirs":         "create",

		"services":                   "get list watch",
		"services/proxy dev/web":     "",
		"endpoints dev/web":          "get",
		"events":                     "create update patch",
		"events.events.k8s.io":       "",
		"runtimeclasses.node.k8s.io": "get list watch",
		"csidrivers.storage.k8s.io":  "get list watch",
		"deployments.apps dev/mine":  "",
		"*.*":                        "",

		"certificatesigningrequests.certificates.k8s.io":          "get list watch create",
		"certificatesigningrequests.certificates.k8s.io/approval": "",
		"tokenreviews.authentication.k8s.io":                      "create",
		"subjectaccessreviews.authorization.k8s.io":               "create",
		"localsubjectaccessreviews.authorization.k8s.io dev/":     "create",
		// Its feature gate is off by default.
		"clustertrustbundles.certificates.k8s.io": "",
	} {
		allowed := slices.DeleteFunc(strings.Split("get,list,watch,create,update,patch,delete,deletecollection,proxy,*,", ","),
			func(verb string) bool { return ask(t, z, verb, object).Verdict != engines.Allow })
		if !slices.Equal(allowed, strings.Fields(want)) {
			t.Errorf("%s: allows %q, want %q", object, allowed, want)
		}
	}
}

func TestARefusalHasKubernetesReason(t *testing.T) {
	z := cluster(t)
	for _, c := range []struct{ verb, object, want string }{
		{"get", "secrets dev/theirs", unrelated},
		{"get", "secrets storage/theirs", unrelated},
		{"get", "configmaps dev/theirs", unrelated},
		{"get", "persistentvolumes theirs", unrelated},
		{"get", "persistentvolumeclaims dev/theirs", unrelated},
		{"patch", "persistentvolumeclaims/status dev/theirs", unrelated},
		{"get", "serviceaccounts dev/theirs", unrelated},
		{"create", "serviceaccounts/token dev/theirs", unrelated},
		{"get", "resourceclaims.resource.k8s.io dev/theirs", unrelated},
		{"get", "volumeattachments.storage.k8s.io theirs", unrelated},
		// Where a request has several faults, the first test that fails gives the reason.
		{"delete", "secrets/x", "can only read resources of this type"},
		{"get", "secrets/x", "cannot read subresource"},
		{"list", "secrets", "can only read namespaced object of this type"},
		{"list", "secrets dev/", "No Object name found"},
		{"list", "persistentvolumes/status", "can only get individual resources of this type"},
		{"get", "persistentvolumes/status mine", "cannot get subresource"},
		{"get", "persistentvolumeclaims/status dev/mine", "can only get/update/patch this type"},
		{"create", "serviceaccounts dev/", "can only create tokens for individual service accounts"},
		{"create", "serviceaccounts dev/mine", "can only create token subresource of serviceaccount"},
		{"list", "nodes", "node 'n1' cannot read all nodes, only its own Node object"},
		{"get", "nodes n2", "node 'n1' cannot read 'n2', only its own Node object"},
		{"delete", "nodes n1", ""},
		{"get", "pods dev/", "No Object name found"},
		{"list", "pods", "can only list/watch pods with spec.nodeName field selector"},
		{"list", "leases.coordination.k8s.io", "can only get, create, update, patch, or delete a node lease"},
		{"get", "leases.coordination.k8s.io dev/n2", `can only access leases in the "kube-node-lease" system namespace`},
		{"get", "leases.coordination.k8s.io kube-node-lease/n2", "can only access node lease with the same name as the requesting node"},
		{"list", "csinodes.storage.k8s.io/status", "can only get, create, update, patch, or delete a CSINode"},
		{"get", "csinodes.storage.k8s.io/status n1", "cannot authorize CSINode subresources"},
		{"get", "csinodes.storage.k8s.io n2", "can only access CSINode with the same name as the requesting node"},
		{"create", "resourceslices.resource.k8s.io/status mine", "cannot authorize ResourceSlice subresources"},
		{"list", "resourceslices.resource.k8s.io", "can only list/watch/deletecollection resourceslices with nodeName field selector"},
		{"proxy", "resourceslices.resource.k8s.io", "only the following verbs are allowed for a ResourceSlice: get, watch, list, create, update, patch, delete, deletecollection"},
	} {
		if got := ask(t, z, c.verb, c.object); got != (engines.Decision{Verdict: engines.NoOpinion, Reason: c.want}) {
			t.Errorf("%s %s: got %+v, want %q", c.verb, c.object, got, c.want)
		}
	}
}

func TestAListMustSelectTheNodeAlone(t *testing.T) {
	z := cluster(t)
	for _, c := range []struct {
		key, operator, values string
		want                  bool
	}{
		{"spec.nodeName", "In", "n1", true},
		{"spec.nodeName", "In", "n2", false},
		{"spec.nodeName", "In", "n1 n2", false},
		{"spec.nodeName", "NotIn", "n1", false},
		{"metadata.name", "In", "n1", false},
	} {
		selector := []metav1.FieldSelectorRequirement{
			{Key: "metadata.namespace", Operator: "NotIn", Values: []string{"prod"}},
			{Key: c.key, Operator: metav1.FieldSelectorOperator(c.operator), Values: strings.Fields(c.values)},
		}
		for request, selectable := range map[string]bool{
			"list pods": true, "watch pods dev/theirs": true, "get pods dev/theirs": false, "deletecollection pods": false, "list secrets dev/": false,
			"watch resourceslices.resource.k8s.io": true, "deletecollection resourceslices.resource.k8s.io": true,
		} {
			verb, object, _ := strings.Cut(request, " ")
			if got := ask(t, z, verb, object, selector...); (got.Verdict == engines.Allow) != (c.want && selectable) {
				t.Errorf("%s with %+v: got %+v", request, c, got)
			}
		}
	}
}

func TestWhoIsANode(t *testing.T) {
	z := node.New(nil)
	for _, c := range []struct {
		name, group string
		isNode      bool
		want        engines.Decision
	}{
		{"system:node:n1", "system:nodes", true, engines.Decision{Verdict: engines.Allow, Engine: "Node"}},
		{"system:node:", "system:nodes", true, engines.Decision{Verdict: engines.NoOpinion, Reason: `unknown node for user "system:node:"`}},
		{"system:node:n1", "system:authenticated", false, engines.Decision{Verdict: engines.NoOpinion}},
		{"n1", "system:nodes", false, engines.Decision{Verdict: engines.NoOpinion}},
	} {
		a := attributes.Attributes{User: attributes.User{Name: c.name, Groups: []string{c.group}}, Verb: "list", ResourceRequest: true, Resource: "services"}
		if got, err := z.Authorize(t.Context(), &a); got != c.want || err != nil {
			t.Errorf("%v: got %+v, %v", a.User, got, err)
		}
		if rules, err := z.RulesFor(t.Context(), a.User, "dev"); rules.Incomplete != c.isNode || (err != nil) != c.isNode {
			t.Errorf("%v: rules are %+v, %v", a.User, rules, err)
		}
		a.ResourceRequest, a.Path = false, "/healthz"
		if got, err := z.Authorize(t.Context(), &a); got.Verdict != engines.NoOpinion || err != nil {
			t.Errorf("%v: for a path, got %+v, %v", a.User, got, err)
		}
	}
}

func TestTheSourceIsTheObjectThatRelatesTheNode(t *testing.T) {
	z := cluster(t)
	for object, want := range map[string]string{
		"configmaps dev/mine":                   "Pod dev/mine",
		"secrets storage/mine":                  "PersistentVolume mine",
		"volumeattachments.storage.k8s.io mine": "VolumeAttachment mine",
		"resourceslices.resource.k8s.io mine":   "ResourceSlice mine",
	} {
		if got := ask(t, z, "get", object).Source.Object; got != want {
			t.Errorf("%s: got %q, want %q", object, got, want)
		}
	}
}
