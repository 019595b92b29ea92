//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// The vocabulary is small, so that policies and questions often meet. In a
// list of words, "-" is the empty string.
const (
	namespaces = "red green blue"
	names      = "a b c d"
	nodes      = "n1 n2 n3"
	people     = "ann bob cy Dee eve@example.com"
	teams      = "dev ops qa"
	verbs      = "get list watch create update patch delete deletecollection"
	// resources are GROUP:RESOURCE/SUBRESOURCE.
	resources = ":pods :pods/log :pods/exec :secrets :configmaps :services/proxy :nodes apps:deployments apps:deployments/scale " +
		"batch:jobs shop.example.com:orders shop.example.com:orders/status"
	nodeResources = ":secrets :secrets :secrets :configmaps :configmaps :persistentvolumeclaims :persistentvolumeclaims/status " +
		":persistentvolumes :persistentvolumes :serviceaccounts :serviceaccounts/token :pods :pods :pods/status :pods/eviction :pods/log " +
		":nodes :nodes/status :nodes/proxy :services :services/status :endpoints :events events.k8s.io:events :secrets/status " +
		"coordination.k8s.io:leases storage.k8s.io:volumeattachments storage.k8s.io:csinodes storage.k8s.io:csinodes/status " +
		"storage.k8s.io:csidrivers storage.k8s.io:volumeattributesclasses resource.k8s.io:resourceclaims resource.k8s.io:resourceslices " +
		"resource.k8s.io:resourceslices/status node.k8s.io:runtimeclasses certificates.k8s.io:certificatesigningrequests " +
		"certificates.k8s.io:clustertrustbundles certificates.k8s.io:podcertificaterequests " +
		"authentication.k8s.io:tokenreviews authorization.k8s.io:subjectaccessreviews authorization.k8s.io:localsubjectaccessreviews"

	// generated labels all that a round creates.
	generated = "generated"
)

// dice makes policies and questions, the same ones for the same seed.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) word(words string) string {
	all := strings.Fields(words)
	if word := all[d.IntN(len(all))]; word != "-" {
		return word
	}
	return ""
}

func (d dice) words(words string, most int) []string {
	return times(1+d.IntN(most), func(int) string { return d.word(words) })
}

func times[T any](count int, next func(i int) T) []T {
	all := make([]T, count)
	for i := range all {
		all[i] = next(i)
	}
	return all
}

func (d dice) resource(words string) (group, resource, subresource string) {
	group, resource, _ = strings.Cut(d.word(words), ":")
	resource, subresource, _ = strings.Cut(resource, "/")
	return group, resource, subresource
}

type object interface {
	runtime.Object
	metav1.Object
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{generated: "true"}}
}

func typed(apiVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}
}

// collection is where an object is created.
func collection(o object) string {
	kind := o.GetObjectKind().GroupVersionKind()
	path := "/apis/" + kind.GroupVersion().String()
	if kind.Group == "" {
		path = "/api/v1"
	}
	if o.GetNamespace() != "" {
		path += "/namespaces/" + o.GetNamespace()
	}
	return path + "/" + strings.ToLower(kind.Kind) + "s"
}

func manifests(objects []object) string {
	var text strings.Builder
	for _, o := range objects {
		fmt.Fprintf(&text, "---\n%s\n", testkit.Must(json.Marshal(o)))
	}
	return text.String()
}
