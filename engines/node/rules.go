package node

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines"
)

// request is one question from a node. The reasons that its methods give are
// kube-apiserver's, and so is the order of their tests: clients see both.
type request struct {
	*attributes.Attributes
	node  string
	graph graph
}

func (r request) decide() engines.Decision {
	if !r.ResourceRequest {
		return noOpinion("")
	}
	type resource = schema.GroupResource
	switch (resource{Group: r.APIGroup, Resource: r.Resource}) {
	case resource{Resource: "secrets"}:
		return r.readRelated(secret)
	case resource{Resource: "configmaps"}:
		return r.readRelated(configMap)
	case resource{Resource: "persistentvolumeclaims"}:
		return r.claims()
	case resource{Resource: "persistentvolumes"}:
		return r.getRelated(persistentVolume)
	case resource{Resource: "serviceaccounts"}:
		return r.serviceAccounts()
	case resource{Resource: "nodes"}:
		return r.nodes()
	case resource{Resource: "pods"}:
		return r.pods()
	case resource{Group: "coordination.k8s.io", Resource: "leases"}:
		return r.leases()
	case resource{Group: "resource.k8s.io", Resource: "resourceclaims"}:
		return r.getRelated(resourceClaim)
	case resource{Group: "resource.k8s.io", Resource: "resourceslices"}:
		return r.resourceSlices()
	case resource{Group: "storage.k8s.io", Resource: "volumeattachments"}:
		return r.getRelated(volumeAttachment)
	case resource{Group: "storage.k8s.io", Resource: "csinodes"}:
		return r.csiNodes()

	// The rest is the same for every node.
	case resource{Resource: "services"},
		resource{Group: "node.k8s.io", Resource: "runtimeclasses"},
		resource{Group: "storage.k8s.io", Resource: "csidrivers"}:
		return r.fixed("get", "list", "watch")
	case resource{Resource: "endpoints"}:
		return r.fixed("get")
	case resource{Resource: "events"}:
		return r.fixed("create", "update", "patch")
	case resource{Group: "certificates.k8s.io", Resource: "certificatesigningrequests"}:
		return r.fixed("create", "get", "list", "watch")
	case resource{Group: "authentication.k8s.io", Resource: "tokenreviews"},
		resource{Group: "authorization.k8s.io", Resource: "subjectaccessreviews"},
		resource{Group: "authorization.k8s.io", Resource: "localsubjectaccessreviews"}:
		return r.fixed("create")
	}
	return noOpinion("")
}

func (r request) verbIs(verbs ...string) bool { return slices.Contains(verbs, r.Verb) }

func (r request) fixed(verbs ...string) engines.Decision {
	return allowIf(r.Subresource == "" && r.verbIs(verbs...), "")
}

// selectsNode tells whether the field selector pins field to this node alone.
func (r request) selectsNode(field string) bool {
	return slices.ContainsFunc(r.FieldSelector, func(s metav1.FieldSelectorRequirement) bool {
		return s.Key == field && s.Operator == metav1.FieldSelectorOpIn && len(s.Values) == 1 && s.Values[0] == r.node
	})
}

func (r request) related(k kind) engines.Decision {
	if r.Name == "" {
		return noOpinion("No Object name found")
	}
	via := r.graph.relation(r.node, ref{k, r.Namespace, r.Name})
	if via == nil {
		return noOpinion("no relationship found between node '" + r.node + "' and this object")
	}
	return engines.Decision{Verdict: engines.Allow, Engine: engineName, Source: via.Source()}
}

func (r request) getRelated(k kind) engines.Decision {
	switch {
	case r.Verb != "get":
		return noOpinion("can only get individual resources of this type")
	case r.Subresource != "":
		return noOpinion("cannot get subresource")
	}
	return r.related(k)
}

func (r request) readRelated(k kind) engines.Decision {
	switch {
	case !r.verbIs("get", "list", "watch"):
		return noOpinion("can only read resources of this type")
	case r.Subresource != "":
		return noOpinion("cannot read subresource")
	case r.Namespace == "":
		return noOpinion("can only read namespaced object of this type")
	}
	return r.related(k)
}

func (r request) claims() engines.Decision {
	switch {
	case r.Subresource != "status":
		return r.getRelated(claim)
	case !r.verbIs("update", "patch"):
		return noOpinion("can only get/update/patch this type")
	}
	return r.related(claim)
}

func (r request) serviceAccounts() engines.Decision {
	switch {
	case r.Verb == "get" && r.Subresource == "":
		return r.readRelated(serviceAccount)
	case r.Verb != "create" || r.Name == "":
		return noOpinion("can only create tokens for individual service accounts")
	case r.Subresource != "token":
		return noOpinion("can only create token subresource of serviceaccount")
	}
	return r.related(serviceAccount)
}

func (r request) nodes() engines.Decision {
	switch {
	case r.Subresource == "status":
		return allowIf(r.verbIs("update", "patch"), "")
	case r.Subresource != "" || !r.verbIs("get", "list", "watch"):
		return r.fixed("create", "update", "patch")
	case r.Name == "":
		return noOpinion(fmt.Sprintf("node '%s' cannot read all nodes, only its own Node object", r.node))
	case r.Name != r.node:
		return noOpinion(fmt.Sprintf("node '%s' cannot read '%s', only its own Node object", r.node, r.Name))
	}
	return allowIf(true, "")
}

func (r request) pods() engines.Decision {
	switch {
	case r.Subresource == "status":
		return allowIf(r.verbIs("update", "patch"), "")
	case r.Subresource == "eviction":
		return allowIf(r.Verb == "create", "")
	case r.Subresource != "" || !r.verbIs("get", "list", "watch"):
		return r.fixed("create", "delete")
	case r.Verb == "get", r.Name != "" && !r.selectsNode("spec.nodeName"):
		return r.related(pod)
	}
	return allowIf(r.selectsNode("spec.nodeName"), "can only list/watch pods with spec.nodeName field selector")
}

// ownObject passes a create, whose name is in the body and so out of sight.
func (r request) ownObject() bool { return r.Verb == "create" || r.Name == r.node }

func (r request) leases() engines.Decision {
	switch {
	case !r.verbIs("get", "create", "update", "patch", "delete"):
		return noOpinion("can only get, create, update, patch, or delete a node lease")
	case r.Namespace != corev1.NamespaceNodeLease:
		return noOpinion(`can only access leases in the "` + corev1.NamespaceNodeLease + `" system namespace`)
	}
	return allowIf(r.ownObject(), "can only access node lease with the same name as the requesting node")
}

func (r request) csiNodes() engines.Decision {
	switch {
	case !r.verbIs("get", "create", "update", "patch", "delete"):
		return noOpinion("can only get, create, update, patch, or delete a CSINode")
	case r.Subresource != "":
		return noOpinion("cannot authorize CSINode subresources")
	}
	return allowIf(r.ownObject(), "can only access CSINode with the same name as the requesting node")
}

func (r request) resourceSlices() engines.Decision {
	switch {
	case r.Subresource != "":
		return noOpinion("cannot authorize ResourceSlice subresources")
	case r.verbIs("get", "update", "patch", "delete"):
		return r.related(resourceSlice)
	case r.verbIs("list", "watch", "deletecollection"):
		return allowIf(r.selectsNode("spec.nodeName"), "can only list/watch/deletecollection resourceslices with nodeName field selector")
	}
	return allowIf(r.Verb == "create",
		"only the following verbs are allowed for a ResourceSlice: get, watch, list, create, update, patch, delete, deletecollection")
}
