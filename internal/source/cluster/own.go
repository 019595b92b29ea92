package cluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

var errNoCRD = errors.New("the cluster has no such CRD, which --policy-crds needs: run kubectl apply --server-side -f charts/kube-extauthz/crds")

// Object is one of our own kinds. It is kept as text, for the code that reads files to check.
type Object struct {
	Kind, Namespace, Name string
	// UID tells it from an earlier object of that name.
	UID     string
	Created time.Time
	// JSON has no metadata but the name and the namespace.
	JSON   []byte
	digest [sha256.Size]byte
}

// String reads like "Grant payments/on-call".
func (o *Object) String() string {
	return o.Kind + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
}

func ownKinds() (kinds []kind) {
	version := schema.GroupVersion{Group: document.OwnGroup, Version: "v1"}
	for _, name := range []string{"Team", "Grant", "DenyRule", "RouteMap"} {
		object, list := new(unstructured.Unstructured), new(unstructured.UnstructuredList)
		object.SetGroupVersionKind(version.WithKind(name))
		list.SetGroupVersionKind(version.WithKind(name + "List"))
		kinds = append(kinds, kind{resource: version.WithResource(strings.ToLower(name) + "s"), object: object, list: list, custom: true})
	}
	return kinds
}

func objectOf(whole *unstructured.Unstructured) *Object {
	o := &Object{
		Kind: whole.GetKind(), Namespace: whole.GetNamespace(), Name: whole.GetName(),
		UID: string(whole.GetUID()), Created: whole.GetCreationTimestamp().Time,
	}
	restoreNulls(whole)
	bare := unstructured.Unstructured{Object: maps.Clone(whole.Object)}
	delete(bare.Object, "metadata")
	bare.SetName(o.Name)
	bare.SetNamespace(o.Namespace)
	o.JSON, _ = json.Marshal(bare.Object) // It came from JSON.
	o.digest = sha256.Sum256(append([]byte(o.UID), o.JSON...))
	return o
}

// ownObjects puts the oldest first, so that a new object cannot take what another has.
func (s *store) ownObjects() []*Object {
	all := []*Object{}
	for _, k := range ownKinds() {
		for _, e := range s.tables[k.resource.Resource] {
			all = append(all, e.own)
		}
	}
	slices.SortFunc(all, func(a, b *Object) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return all
}
