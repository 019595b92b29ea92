package node

import (
	certificatesv1 "k8s.io/api/certificates/v1"
	eventsv1 "k8s.io/api/events/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
)

// Emulating returns an authorizer with the same graph, and the rules of that release.
func (z *Authorizer) Emulating(version engines.KubernetesVersion) *Authorizer {
	return &Authorizer{z.graph, version}
}

// FromPodCertificateRequest relates a PodCertificateRequest to its node. It gives access from 1.37.
func FromPodCertificateRequest(r *certificatesv1.PodCertificateRequest) *Object {
	return &Object{refs: []ref{{podCertificateRequest, r.Namespace, r.Name}}, node: string(r.Spec.NodeName)}
}

// decideSince answers where the release differs from 1.34.
func (r request) decideSince(version engines.KubernetesVersion) (decision engines.Decision, differs bool) {
	is := func(group, resource string) bool {
		return r.ResourceRequest && r.APIGroup == group && r.Resource == resource
	}
	switch {
	case version >= engines.Kubernetes135 && is(eventsv1.GroupName, "events"):
		return r.fixed("create", "update", "patch"), true
	case version < engines.Kubernetes137:
	case is(certificatesv1.GroupName, "clustertrustbundles"):
		return r.fixed("get", "list", "watch"), true
	case is(certificatesv1.GroupName, "podcertificaterequests"):
		return r.podCertificateRequests(), true
	case is(storagev1.GroupName, "csinodes") && r.Subresource == "status":
		return noOpinion("CSINode status access requires CSIVolumeHealth feature"), true
	case is(storagev1.GroupName, "csinodes") && r.Subresource != "":
		return noOpinion("cannot authorize CSINode subresources"), true
	}
	return decision, false
}

func (r request) podCertificateRequests() engines.Decision {
	switch {
	case r.Subresource != "":
		return noOpinion("nodes may not access the status subresource of PodCertificateRequests")
	case r.Verb == "get":
		return r.related(podCertificateRequest)
	case r.verbIs("list", "watch"):
		return allowIf(r.selectsNode("spec.nodeName"), "can only list/watch podcertificaterequests with nodeName field selector")
	}
	return allowIf(r.Verb == "create", "nodes may not "+r.Verb+" podcertificaterequests")
}
