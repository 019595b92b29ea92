package node

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kube-extauthz/kube-extauthz/engines"
)

// kind is a kind of object that a node can be related to.
type kind uint8

const (
	pod kind = iota
	persistentVolume
	volumeAttachment
	resourceSlice
	claim
	configMap
	resourceClaim
	secret
	serviceAccount
	podCertificateRequest
)

func (k kind) resource() (group, resource string) {
	groups := [...]string{
		volumeAttachment: storagev1.GroupName, resourceSlice: resourcev1.GroupName, resourceClaim: resourcev1.GroupName,
		podCertificateRequest: certificatesv1.GroupName,
	}
	return groups[k], [...]string{
		pod: "pods", persistentVolume: "persistentvolumes", volumeAttachment: "volumeattachments", resourceSlice: "resourceslices",
		claim: "persistentvolumeclaims", configMap: "configmaps", resourceClaim: "resourceclaims", secret: "secrets", serviceAccount: "serviceaccounts",
		podCertificateRequest: "podcertificaterequests",
	}[k]
}

// ref names an object. The namespace is empty for a cluster-scoped kind.
type ref struct {
	kind      kind
	namespace string
	name      string
}

func (r *ref) compare(other *ref) int {
	if r.kind != other.kind {
		return cmp.Compare(r.kind, other.kind)
	}
	return cmp.Or(cmp.Compare(r.name, other.name), cmp.Compare(r.namespace, other.namespace))
}

// Object is the little that the graph keeps of a Pod, a PersistentVolume, a
// VolumeAttachment, a ResourceSlice or a PodCertificateRequest.
type Object struct {
	// refs are the object itself, then what it gives access to.
	refs []ref
	// node is where the object is. A PersistentVolume has a claim instead.
	node  string
	claim *ref

	// File and Line tell where the object was written, if in a file. Set them
	// before the object joins a graph.
	File string
	Line int
}

// FromVolumeAttachment relates a VolumeAttachment to its node.
func FromVolumeAttachment(v *storagev1.VolumeAttachment) *Object {
	return &Object{refs: []ref{{kind: volumeAttachment, name: v.Name}}, node: v.Spec.NodeName}
}

// FromResourceSlice relates a ResourceSlice to its node, if it names one.
func FromResourceSlice(s *resourcev1.ResourceSlice) *Object {
	object := &Object{refs: []ref{{kind: resourceSlice, name: s.Name}}}
	if s.Spec.NodeName != nil {
		object.node = *s.Spec.NodeName
	}
	return object
}

// Source names the object and its place.
func (o *Object) Source() engines.Source {
	self := o.refs[0]
	var object string
	switch self.kind {
	case pod:
		object = "Pod " + self.namespace + "/" + self.name
	case persistentVolume:
		object = "PersistentVolume " + self.name
	case volumeAttachment:
		object = "VolumeAttachment " + self.name
	case podCertificateRequest:
		object = "PodCertificateRequest " + self.namespace + "/" + self.name
	default:
		object = "ResourceSlice " + self.name
	}
	return engines.Source{Object: object, File: o.File, Line: o.Line}
}

// Equal tells whether two objects give the same access to the same node, so
// that replacing one by the other would change no verdict.
func (o *Object) Equal(other *Object) bool {
	sameClaim := o.claim == other.claim || o.claim != nil && other.claim != nil && *o.claim == *other.claim
	return sameClaim && o.node == other.node && slices.Equal(o.refs, other.refs)
}

func (o *Object) refer(k kind, namespace, name string) {
	if name != "" {
		o.refs = append(o.refs, ref{k, namespace, name})
	}
}

// compact drops repeated references and spare capacity: a large cluster has
// 150,000 of these objects.
func (o *Object) compact() *Object {
	rest := o.refs[1:]
	slices.SortFunc(rest, func(a, b ref) int { return a.compare(&b) })
	o.refs = slices.Clone(o.refs[:1+len(slices.Compact(rest))])
	return o
}

// Digest identifies the access that the object gives: objects have the same
// digest if and only if they are Equal.
func (o *Object) Digest() [sha256.Size]byte {
	text := appendField(make([]byte, 0, 512), o.node)
	if o.claim != nil {
		// No object is a claim itself, so this cannot be taken for the first of refs.
		text = o.claim.appendTo(text)
	}
	for i := range o.refs {
		text = o.refs[i].appendTo(text)
	}
	return sha256.Sum256(text)
}

func (r *ref) appendTo(text []byte) []byte {
	return appendField(appendField(append(text, byte(r.kind)), r.namespace), r.name)
}

func appendField(text []byte, field string) []byte {
	return append(binary.AppendUvarint(text, uint64(len(field))), field...)
}
